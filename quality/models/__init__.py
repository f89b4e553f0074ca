from quality.models.scores import Score, Tally

__all__ = ["Score", "Tally"]
