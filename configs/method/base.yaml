# One learner for the whole area.
_target_: stargeo.methods.base.Base

_allowed_: {}
