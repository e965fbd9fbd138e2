"""What every other package needs: errors, safe files, devices, processes and compiled loops."""
