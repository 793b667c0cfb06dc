"""Tables from outside: frames, files, and the long and hub layouts."""
