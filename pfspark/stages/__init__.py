"""The steps on Spark: DataFrame in, DataFrame out."""
