"""All of the SQL, as named queries, with the migrations and the transaction type."""
