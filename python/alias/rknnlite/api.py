from knapper.rknn import RKNNLite

__all__ = ["RKNNLite"]
