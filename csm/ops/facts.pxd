# Shape rules run for every operation of every plan.
