"""Networks, trees and linear models, behind the one interface that the methods use."""

from stargeo.learners.interface import Learner, Lesson, teach

__all__ = ["Learner", "Lesson", "teach"]
