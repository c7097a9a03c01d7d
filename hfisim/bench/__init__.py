"""`hfi-sim bench`: the devices, Soft-RoCE and bare UDP side by side."""
