# For a kernel tree: save it as .github/workflows/rdma.yml, and set the
# repository variable HFI_SIM_REPOSITORY to the OWNER/NAME of hfi-sim.
name: RDMA driver

on: [push, pull_request]

jobs:
  check:
    runs-on: ubuntu-latest
    container: debian:trixie
    strategy:
      fail-fast: false
      matrix:
        device: [hfi1, irdma-gen2]
        shard: [1, 2]
    env:
      DEVICE: ${{ matrix.device }}
      SHARD: ${{ matrix.shard }}/2
      XDG_CACHE_HOME: /var/cache/ci
    steps:
      - name: Install what a kernel needs
        run: |
          apt-get update
          apt-get install -y bc bison flex gcc git libelf-dev libssl-dev make python3 zstd
      - uses: actions/checkout@v4
        with:
          path: linux
      - uses: actions/checkout@v4
        with:
          repository: ${{ vars.HFI_SIM_REPOSITORY }}
          path: hfi-sim
      - uses: actions/cache@v4
        with:
          path: |
            /var/cache/ci/hfi-sim/build
            /var/cache/ci/hfi-sim/root
          key: hfi-sim-${{ matrix.device }}-${{ hashFiles('hfi-sim/hw/**', 'hfi-sim/guest/**', 'hfi-sim/hfisim/**') }}
      - name: Build the kernel
        run: |
          hfi-sim/scripts/hfi-sim kernel-config --device "$DEVICE" >hfi-sim.config
          make -C linux KCONFIG_ALLCONFIG="$PWD/hfi-sim.config" allnoconfig
          make -C linux -j"$(nproc)"
      - name: Run the scenarios
        run: >
          hfi-sim/scripts/hfi-sim check --kernel linux --device "$DEVICE"
          --shard "$SHARD" --junit results/report.xml --output results
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: results-${{ matrix.device }}-${{ matrix.shard }}
          path: results
