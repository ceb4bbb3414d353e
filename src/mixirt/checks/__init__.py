"""How well a fitted model accounts for the answers."""
