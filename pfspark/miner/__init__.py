"""What the local engine and the executors share: Arrow and NumPy in and out, and no Spark."""
