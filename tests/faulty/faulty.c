/*
 * A module that goes wrong on request, in delayed work, to test the verdicts
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <linux/completion.h>
#include <linux/module.h>
#include <linux/string.h>
#include <linux/workqueue.h>

static char *fault = "";
module_param(fault, charp, 0);

static int delay_ms;
module_param(delay_ms, int, 0);

static DECLARE_COMPLETION(never);

static void go_wrong(struct work_struct *work)
{
    WARN_ON(!strcmp(fault, "warn"));
    BUG_ON(!strcmp(fault, "oops"));
    if (!strcmp(fault, "hang")) {
        wait_for_completion(&never);
    }
}

static DECLARE_DELAYED_WORK(work, go_wrong);

static int start(void)
{
    schedule_delayed_work(&work, msecs_to_jiffies(delay_ms));
    return 0;
}

module_init(start);
MODULE_DESCRIPTION("Warns, oopses or hangs");
MODULE_LICENSE("GPL");
