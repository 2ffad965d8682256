"""A mean function plus a spatial effect: `Kriged`, and the ways of fitting one."""
