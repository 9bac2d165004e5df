"""Files of models import this for downloads that they seldom make. The import succeeds, and a download fails."""
