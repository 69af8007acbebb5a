from knapper.rknn import RKNN

__all__ = ["RKNN"]
