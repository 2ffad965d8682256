# Ridge regression for values, or logistic regression for classes. Validation picks the penalty.
_target_: stargeo.learners.linear.Linear
