"""What nodes run: QEMU, kernels and root disks, made on first use in the cache."""
