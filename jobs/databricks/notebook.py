# Databricks notebook source
# MAGIC %md
# MAGIC # Which products sell together, week in and week out?
# MAGIC Build the wheel with `pip wheel --no-deps .` in the pfspark checkout, and upload it to a volume.

# COMMAND ----------

# MAGIC %pip install /Volumes/main/retail/pfspark/pfspark-0.1.0-py3-none-any.whl
# MAGIC %restart_python

# COMMAND ----------

from databricks.sdk.runtime import display, spark

import pfspark

result = pfspark.mine(
    spark.table("main.retail.sales"),
    time_col="sold_at",
    item_col="sku",
    basket_col="receipt",
    time_unit="day",
    min_support="1%",
    max_period="7d",
    # Serverless compute has no cache, so working data goes here.
    work_dir="/Volumes/main/retail/pfspark/work",
)
display(result.patterns.orderBy("support", ascending=False))

# COMMAND ----------

result.patterns.write.mode("overwrite").saveAsTable("main.retail.patterns")
result.close()
