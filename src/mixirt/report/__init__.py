"""Results as people read them: tables, text and figures."""
