"""The decision forests of YDF and TF-DF, whose trees are a model's assets."""
