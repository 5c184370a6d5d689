// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
/*
 * An Ethernet interface, nic0, for the lab's guest. It moves no data: it has the driver hooks of a RoCE
 * adapter, so that the real kernel answers ethtool and DCB requests about it. A test sets its pause time,
 * its module's memory and its FEC errors through the files of /sys/kernel/debug/labnic/.
 */
#include <linux/debugfs.h>
#include <linux/etherdevice.h>
#include <linux/ethtool.h>
#include <linux/module.h>
#include <net/dcbnl.h>

/* Some of mlx5's names. The first is pause_us, and each other statistic is 1000 plus its position. */
static const char *const names[] = {
	"rx_prio3_pause_duration", "rx_prio3_pause", "tx_prio3_pause", "rx_discards_phy",
	"rx_crc_errors_phy", "rx_corrected_bits_phy", "tx_bytes_phy", "outbound_pci_stalled_rd_events",
};
/* With its per-queue statistics, a large adapter has this many. */
#define STATISTICS 3000

static u64 pause_us, lost_blocks, lost_blocks_per_read;
static struct ieee_pfc pfc;
static struct ieee_ets ets;
/* Pages 0 to 0x11 of I2C address 0x50, and then address 0x51. */
static u8 eeprom[0x13][256];

static int labnic_count(struct net_device *dev, int set)
{
	return set == ETH_SS_STATS ? STATISTICS : -EOPNOTSUPP;
}

static void labnic_strings(struct net_device *dev, u32 set, u8 *data)
{
	for (int i = 0; i < STATISTICS; i++) {
		if (i < ARRAY_SIZE(names))
			ethtool_sprintf(&data, "%s", names[i]);
		else
			ethtool_sprintf(&data, "rx%d_bytes", i);
	}
}

static void labnic_statistics(struct net_device *dev, struct ethtool_stats *stats, u64 *data)
{
	for (int i = 0; i < STATISTICS; i++)
		data[i] = i ? 1000 + i : pause_us;
}

static int labnic_link(struct net_device *dev, struct ethtool_link_ksettings *link)
{
	ethtool_link_ksettings_add_link_mode(link, supported, FIBRE);
	ethtool_link_ksettings_add_link_mode(link, supported, 25000baseSR_Full);
	ethtool_link_ksettings_add_link_mode(link, supported, 100000baseSR4_Full);
	ethtool_link_ksettings_add_link_mode(link, advertising, 25000baseSR_Full);
	ethtool_link_ksettings_add_link_mode(link, lp_advertising, 40000baseSR4_Full);
	link->base.speed = SPEED_25000;
	link->base.duplex = DUPLEX_FULL;
	return 0;
}

static void labnic_pause(struct net_device *dev, struct ethtool_pauseparam *pause)
{
	pause->rx_pause = 1;
}

static int labnic_fec(struct net_device *dev, struct ethtool_fecparam *fec)
{
	fec->fec = fec->active_fec = ETHTOOL_FEC_RS;
	return 0;
}

static void labnic_fec_statistics(struct net_device *dev, struct ethtool_fec_stats *stats)
{
	stats->corrected_blocks.lanes[0] = 30;
	stats->corrected_blocks.lanes[1] = 12;
	lost_blocks += lost_blocks_per_read;
	stats->uncorrectable_blocks.total = lost_blocks;
}

static int labnic_down_reason(struct net_device *dev, struct ethtool_link_ext_state_info *reason)
{
	reason->link_ext_state = ETHTOOL_LINK_EXT_STATE_AUTONEG;
	reason->autoneg = ETHTOOL_LINK_EXT_SUBSTATE_AN_FEC_MISMATCH_DURING_OVERRIDE;
	return netif_carrier_ok(dev) ? -ENODATA : 0;
}

static int labnic_module(struct net_device *dev, const struct ethtool_module_eeprom *span,
			 struct netlink_ext_ack *extack)
{
	if (span->page > 0x11)
		return -EINVAL;
	memcpy(span->data, &eeprom[span->i2c_address == 0x51 ? 0x12 : span->page][span->offset], span->length);
	return span->length;
}

static const struct ethtool_ops labnic_ethtool = {
	.get_link = ethtool_op_get_link,
	.get_link_ext_state = labnic_down_reason,
	.get_sset_count = labnic_count,
	.get_strings = labnic_strings,
	.get_ethtool_stats = labnic_statistics,
	.get_link_ksettings = labnic_link,
	.get_pauseparam = labnic_pause,
	.get_fecparam = labnic_fec,
	.get_fec_stats = labnic_fec_statistics,
	.get_module_eeprom_by_page = labnic_module,
};

#define DCB_SETTING(name)								\
static int labnic_get_##name(struct net_device *dev, struct ieee_##name *value)	\
{											\
	*value = name;									\
	return 0;									\
}											\
static int labnic_set_##name(struct net_device *dev, struct ieee_##name *value)	\
{											\
	name = *value;									\
	return 0;									\
}
DCB_SETTING(pfc)
DCB_SETTING(ets)

static const struct dcbnl_rtnl_ops labnic_dcb = {
	.ieee_getpfc = labnic_get_pfc,
	.ieee_setpfc = labnic_set_pfc,
	.ieee_getets = labnic_get_ets,
	.ieee_setets = labnic_set_ets,
};

static netdev_tx_t labnic_transmit(struct sk_buff *skb, struct net_device *dev)
{
	dev_kfree_skb_any(skb);
	return NETDEV_TX_OK;
}

/* For `ip link set nic0 carrier off`. */
static int labnic_carrier(struct net_device *dev, bool on)
{
	if (on)
		netif_carrier_on(dev);
	else
		netif_carrier_off(dev);
	return 0;
}

static const struct net_device_ops labnic_ops = {
	.ndo_start_xmit = labnic_transmit,
	.ndo_change_carrier = labnic_carrier,
};

static ssize_t labnic_write_eeprom(struct file *file, const char __user *from, size_t count, loff_t *at)
{
	return simple_write_to_buffer(eeprom, sizeof(eeprom), at, from, count) ?: -ENOSPC;
}

static const struct file_operations labnic_eeprom = { .owner = THIS_MODULE, .write = labnic_write_eeprom };

static int __init labnic_init(void)
{
	struct net_device *nic;
	struct dentry *controls;
	int error;

	nic = alloc_netdev(0, "nic%d", NET_NAME_ENUM, ether_setup);
	if (!nic)
		return -ENOMEM;
	nic->netdev_ops = &labnic_ops;
	nic->ethtool_ops = &labnic_ethtool;
	nic->dcbnl_ops = &labnic_dcb;
	eth_hw_addr_random(nic);
	error = register_netdev(nic);
	if (error) {
		free_netdev(nic);
		return error;
	}
	controls = debugfs_create_dir("labnic", NULL);
	debugfs_create_u64("pause_us", 0600, controls, &pause_us);
	debugfs_create_u64("lost_blocks_per_read", 0600, controls, &lost_blocks_per_read);
	debugfs_create_file("eeprom", 0200, controls, NULL, &labnic_eeprom);
	return 0;
}
module_init(labnic_init);

MODULE_DESCRIPTION("A stub Ethernet adapter for fabricwatch's tests");
MODULE_LICENSE("GPL");
