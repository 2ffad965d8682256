"""What every layer needs: errors, names, space, samples, compiled code and safe writes."""
