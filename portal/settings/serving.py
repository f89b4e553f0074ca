"""The lake and the serving stores."""
