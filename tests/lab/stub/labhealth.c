// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
/*
 * Gives the card of labhca.c what mlx5 has beside its RDMA device: devlink health reporters and a hwmon
 * sensor. The real kernel keeps their states and counts, and answers for them. A test causes errors and
 * sets the temperature through the files of /sys/kernel/debug/labhealth/.
 */
#include <linux/debugfs.h>
#include <linux/hwmon.h>
#include <linux/module.h>
#include <linux/pci.h>
#include <net/devlink.h>

static bool recovery_fails;
static u32 millidegrees = 58000;

static int labhealth_recover(struct devlink_health_reporter *reporter, void *context,
			     struct netlink_ext_ack *extack)
{
	return recovery_fails ? -EIO : 0;
}

/* As in mlx5, fw has no way to recover. */
static const struct devlink_health_reporter_ops labhealth_reporters[] = {
	{ .name = "fw" },
	{ .name = "fw_fatal", .recover = labhealth_recover },
};

static const struct devlink_ops labhealth_devlink = {};

/* Any write to a reporter's file is one error. */
static ssize_t labhealth_report(struct file *file, const char __user *text, size_t size, loff_t *offset)
{
	devlink_health_report(file->private_data, "caused by a test", NULL);
	return size;
}

static const struct file_operations labhealth_report_ops = { .open = simple_open, .write = labhealth_report };

static umode_t labhealth_mode(const void *data, enum hwmon_sensor_types type, u32 attribute, int channel)
{
	return 0444;
}

static int labhealth_read(struct device *dev, enum hwmon_sensor_types type, u32 attribute, int channel,
			  long *value)
{
	*value = attribute == hwmon_temp_crit ? 105000 : millidegrees;
	return 0;
}

static int labhealth_label(struct device *dev, enum hwmon_sensor_types type, u32 attribute, int channel,
			   const char **label)
{
	*label = "asic";
	return 0;
}

static const struct hwmon_ops labhealth_hwmon = {
	.is_visible = labhealth_mode,
	.read = labhealth_read,
	.read_string = labhealth_label,
};

static const struct hwmon_channel_info *labhealth_channels[] = {
	HWMON_CHANNEL_INFO(temp, HWMON_T_INPUT | HWMON_T_CRIT | HWMON_T_LABEL),
	NULL
};

static const struct hwmon_chip_info labhealth_chip = { .ops = &labhealth_hwmon, .info = labhealth_channels };

/* Nothing is ever undone: the module lasts as long as the guest, and a failure ends the test. */
static int __init labhealth_init(void)
{
	struct pci_dev *card = pci_get_device(PCI_VENDOR_ID_INTEL, 0x10d3, NULL);
	struct dentry *controls = debugfs_create_dir(KBUILD_MODNAME, NULL);
	struct devlink_health_reporter *reporter;
	struct devlink *devlink;

	if (!card)
		return -ENODEV;
	devlink = devlink_alloc(&labhealth_devlink, 0, &card->dev);
	if (!devlink)
		return -ENOMEM;
	for (int i = 0; i < ARRAY_SIZE(labhealth_reporters); i++) {
		reporter = devlink_health_reporter_create(devlink, &labhealth_reporters[i], 0, NULL);
		if (IS_ERR(reporter))
			return PTR_ERR(reporter);
		debugfs_create_file(labhealth_reporters[i].name, 0200, controls, reporter, &labhealth_report_ops);
	}
	devlink_register(devlink);
	debugfs_create_bool("recovery_fails", 0600, controls, &recovery_fails);
	debugfs_create_u32("millidegrees", 0600, controls, &millidegrees);
	return PTR_ERR_OR_ZERO(hwmon_device_register_with_info(&card->dev, "lab", NULL, &labhealth_chip, NULL));
}
module_init(labhealth_init);

MODULE_DESCRIPTION("Health reporters and a temperature for the stub adapter of fabricwatch's tests");
MODULE_LICENSE("GPL");
