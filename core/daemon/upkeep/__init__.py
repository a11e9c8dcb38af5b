"""Keeping the store within its budget, and taking things out of it for good.

Every job goes in one order, so that a crash leaves at worst spare objects: change the database,
bring the refs into line with it, and only then repack.
"""
