<domain type="qemu" xmlns:qemu="http://libvirt.org/schemas/domain/qemu/1.0">
  <name>node1</name>
  <memory unit="GiB">2</memory>
  <os>
    <type arch="x86_64" machine="q35">hvm</type>
  </os>
  <features>
    <acpi/>
  </features>
  <cpu mode="maximum"/>
  <devices>
    <emulator>/usr/bin/hfi-sim-qemu-x86_64</emulator>
    <disk type="file">
      <driver name="qemu" type="qcow2"/>
      <source file="/path/to/node1.qcow2"/>
      <target dev="vda" bus="virtio"/>
    </disk>
    <serial type="pty"/>
    <controller type="usb" model="none"/>
    <memballoon model="none"/>
  </devices>
  <qemu:commandline>
    <qemu:arg value="-device"/>
    <qemu:arg value="hfi-sim,id=rdma0,bus=pcie.0,addr=0x10,node=1,fabric=127.0.0.1:7001-7002"/>
  </qemu:commandline>
</domain>
