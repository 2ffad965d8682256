# star_h's branches, mixed by a moderator that sees features alone. It takes star_h's keys too.
defaults: [star_h, _self_]
_target_: stargeo.methods.star_m.StarM
moderator_width: ${oc.select:model.width,32}  # units in each of the moderator's four layers

_allowed_:
  moderator_width: int [1, 4096]
