"""The file formats that stages exchange: data sets, models, predictions and image lists."""
