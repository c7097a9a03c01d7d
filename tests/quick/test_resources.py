"""Counting QEMU's threads, from a copy of what /proc says."""

from hfisim.cluster import resources


def test_pool_threads_do_not_count_even_before_they_are_named(tmp_path):
    threads = [("qemu", 70), ("IO rdma0", 1), ("worker", 3), ("qemu", 0)]
    for number, (name, waits) in enumerate(threads):
        task = tmp_path / "task" / str(number)
        task.mkdir(parents=True)
        (task / "comm").write_text(f"{name}\n")
        (task / "status").write_text(
            f"Name:\t{name}\nvoluntary_ctxt_switches:\t{waits}\n"
            "nonvoluntary_ctxt_switches:\t0\n"
        )
    assert resources._threads(tmp_path) == 2
