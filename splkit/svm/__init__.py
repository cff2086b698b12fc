"""The weighted kernel support vector machine."""

from splkit.svm.svc import SVC

__all__ = ["SVC"]
