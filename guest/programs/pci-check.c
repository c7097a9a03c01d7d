/*
 * Confirms, through libpci, what the guest sees of each hfi1 function
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <stdio.h>
#include <pci/pci.h>
#include "require.h"

static unsigned capability(struct pci_dev *dev, unsigned id)
{
    struct pci_cap *cap = pci_find_cap(dev, id, PCI_CAP_NORMAL);

    REQUIRE(cap);
    return cap->addr;
}

static void check_msix(struct pci_dev *dev)
{
    unsigned msix = capability(dev, PCI_CAP_ID_MSIX);
    unsigned control = pci_read_word(dev, msix + PCI_CAP_FLAGS);

    REQUIRE_EQUAL(msix, 0xb0);
    REQUIRE_EQUAL((control & PCI_MSIX_TABSIZE) + 1, 256);
    REQUIRE(control & PCI_MSIX_ENABLE);
    REQUIRE_EQUAL(pci_read_long(dev, msix + PCI_MSIX_TABLE), 0x100000);
    REQUIRE_EQUAL(pci_read_long(dev, msix + PCI_MSIX_PBA), 0x110000);
}

static void check_express(struct pci_dev *dev)
{
    unsigned express = capability(dev, PCI_CAP_ID_EXP);
    unsigned able = pci_read_long(dev, express + PCI_EXP_LNKCAP);
    unsigned status = pci_read_word(dev, express + PCI_EXP_LNKSTA);
    const int speed_8gt = 3;

    REQUIRE_EQUAL((pci_read_word(dev, express + PCI_EXP_FLAGS) &
                   PCI_EXP_FLAGS_TYPE) >> 4, PCI_EXP_TYPE_ENDPOINT);
    REQUIRE(pci_read_long(dev, express + PCI_EXP_DEVCAP) &
            PCI_EXP_DEVCAP_FLRESET);
    REQUIRE_EQUAL(able & PCI_EXP_LNKCAP_SPEED, speed_8gt);
    REQUIRE_EQUAL((able & PCI_EXP_LNKCAP_WIDTH) >> 4, 16);
    REQUIRE_EQUAL(status & PCI_EXP_LNKSTA_SPEED, speed_8gt);
    REQUIRE_EQUAL((status & PCI_EXP_LNKSTA_WIDTH) >> 4, 16);
}

static void check_function(struct pci_dev *dev)
{
    REQUIRE_EQUAL(dev->device_class, 0x0208);
    REQUIRE_EQUAL(dev->size[0], 64 << 20);
    REQUIRE_EQUAL(pci_read_long(dev, PCI_BASE_ADDRESS_0) & 0xf,
                  PCI_BASE_ADDRESS_MEM_TYPE_64);
    for (int bar = 1; bar < 6; bar++) {
        REQUIRE_EQUAL(dev->size[bar], 0);
    }
    capability(dev, PCI_CAP_ID_PM);
    check_msix(dev);
    check_express(dev);
    printf("%02x:%02x.%d: 8086:24f1, a 64 MiB BAR, 256 vectors, 8 GT/s x16\n",
           dev->bus, dev->dev, dev->func);
}

int main(void)
{
    struct pci_access *access = pci_alloc();
    int found = 0;

    pci_init(access);
    pci_scan_bus(access);
    for (struct pci_dev *dev = access->devices; dev; dev = dev->next) {
        pci_fill_info(dev, PCI_FILL_IDENT | PCI_FILL_CLASS | PCI_FILL_BASES |
                      PCI_FILL_SIZES | PCI_FILL_CAPS);
        if (dev->vendor_id == 0x8086 && dev->device_id == 0x24f1) {
            check_function(dev);
            found++;
        }
    }
    REQUIRE(found);
    pci_cleanup(access);
    return 0;
}
