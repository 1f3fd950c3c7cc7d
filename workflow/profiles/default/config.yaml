cores: all
# A killed run leaves outputs marked as incomplete; make them again without being asked.
rerun-incomplete: true
# The default scheduler starts a solver for every choice, which takes longer than it saves.
scheduler: greedy
