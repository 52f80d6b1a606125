"""The language server: `buffers` reads the editor, `review` checks, `diagnostics` and `actions` answer."""
