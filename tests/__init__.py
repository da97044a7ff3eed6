import gc

# The tests and their imports make many objects and few cycles, so the collector's usual pace is a tenth of their time.
gc.set_threshold(100_000, 10, 100)
