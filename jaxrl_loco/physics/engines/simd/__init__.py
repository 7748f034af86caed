"""The vector engine: MuJoCo's equations, for one robot in each lane of a CPU's vectors."""
