"""Trees as frozen values. Nothing here knows that they are ever run."""
