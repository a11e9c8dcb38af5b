"""What every layer of the app uses: actions and keys, symbols, formats and threads."""
