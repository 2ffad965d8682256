# STAR's regions plus a spatial effect. It takes star_h's keys and, for regression, nn_gls's.
defaults: [star_h, nn_gls, _self_]
_target_: stargeo.methods.star_gp.star_gp
