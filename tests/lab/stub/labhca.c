// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
/*
 * An InfiniBand adapter for the lab's guest. It moves no data: it registers one port, so that the
 * real ib_core and ib_ipoib publish their files for it. A test sets what the port reports through
 * the files of /sys/kernel/debug/labhca/<PCI address>/, which labhca_probe() lists.
 */
#include <linux/debugfs.h>
#include <linux/module.h>
#include <linux/pci.h>
#include <linux/version.h>
#include <rdma/ib_pma.h>
#include <rdma/ib_verbs.h>

#define LABHCA_PKEYS 32

struct labhca {
	struct ib_device ibdev;
	struct dentry *controls;
	atomic_t last_qp_num;
	/* Encoded as in struct ib_port_attr. */
	u8 state, phys_state, width;
	u16 speed;
	/* The last entry of the partition table. The first is the default partition, and the rest are empty. */
	u16 last_pkey;
	/* True totals. The narrow ones are clamped when they are read, as hardware does. */
	u64 symbol_error, link_downed, port_rcv_errors, port_xmit_wait, port_xmit_data;
	bool counters_fail;
};

/* ib_core allocates these for the driver, and wants a type of the driver's own around each. */
struct labhca_pd { struct ib_pd core; };
struct labhca_cq { struct ib_cq core; };
struct labhca_qp { struct ib_qp core; };

static struct dentry *labhca_debugfs;

static struct labhca *to_labhca(struct ib_device *ibdev)
{
	return container_of(ibdev, struct labhca, ibdev);
}

static int labhca_query_device(struct ib_device *ibdev, struct ib_device_attr *attr,
			       struct ib_udata *udata)
{
	memset(attr, 0, sizeof(*attr));
	attr->sys_image_guid = ibdev->node_guid;
	/* Spares ib_core from asking for a memory region with each protection domain. */
	attr->kernel_cap_flags = IBK_LOCAL_DMA_LKEY;
	attr->max_pkeys = LABHCA_PKEYS;
	attr->max_cqe = SZ_64K;
	attr->max_qp_wr = SZ_8K;
	attr->max_send_sge = 30;
	attr->max_recv_sge = 30;
	return 0;
}

static int labhca_query_port(struct ib_device *ibdev, u32 port, struct ib_port_attr *attr)
{
	struct labhca *hca = to_labhca(ibdev);

	attr->state = hca->state;
	attr->phys_state = hca->phys_state;
	attr->active_width = hca->width;
	attr->active_speed = hca->speed;
	attr->max_mtu = IB_MTU_4096;
	attr->active_mtu = IB_MTU_4096;
	attr->gid_tbl_len = 1;
	attr->pkey_tbl_len = LABHCA_PKEYS;
	if (hca->state >= IB_PORT_ARMED) {
		attr->sm_lid = 1;
		attr->lid = 2;
	}
	return 0;
}

/* The port claims no management agents, so ib_mad and ib_sa leave it alone. */
static int labhca_port_immutable(struct ib_device *ibdev, u32 port, struct ib_port_immutable *fixed)
{
	fixed->core_cap_flags = RDMA_CORE_CAP_PROT_IB;
	fixed->gid_tbl_len = 1;
	fixed->pkey_tbl_len = LABHCA_PKEYS;
	return 0;
}

static int labhca_query_gid(struct ib_device *ibdev, u32 port, int index, union ib_gid *gid)
{
	gid->global.subnet_prefix = cpu_to_be64(0xfe80000000000000);
	gid->global.interface_id = ibdev->node_guid;
	return 0;
}

static int labhca_query_pkey(struct ib_device *ibdev, u32 port, u16 index, u16 *pkey)
{
	if (index == 0)
		*pkey = IB_DEFAULT_PKEY_FULL;
	else
		*pkey = index == LABHCA_PKEYS - 1 ? to_labhca(ibdev)->last_pkey : 0;
	return 0;
}

/* Each read of a file in counters/ arrives here as a performance management query. */
static int labhca_process_mad(struct ib_device *ibdev, int flags, u32 port, const struct ib_wc *wc,
			      const struct ib_grh *grh, const struct ib_mad *query,
			      struct ib_mad *reply, size_t *reply_size, u16 *pkey_index)
{
	struct labhca *hca = to_labhca(ibdev);
	union {
		struct ib_class_port_info info;
		struct ib_pma_portcounters narrow;
		struct ib_pma_portcounters_ext wide;
	} *data = (void *)((struct ib_pma_mad *)reply)->data;

	if (hca->counters_fail)
		return IB_MAD_RESULT_FAILURE;

	switch (query->mad_hdr.attr_id) {
	case IB_PMA_CLASS_PORT_INFO:
		data->info.capability_mask = IB_PMA_CLASS_CAP_EXT_WIDTH;
		break;
	case IB_PMA_PORT_COUNTERS:
		data->narrow.symbol_error_counter = cpu_to_be16(min_t(u64, hca->symbol_error, U16_MAX));
		data->narrow.port_rcv_errors = cpu_to_be16(min_t(u64, hca->port_rcv_errors, U16_MAX));
		data->narrow.port_xmit_wait = cpu_to_be32(min_t(u64, hca->port_xmit_wait, U32_MAX));
		data->narrow.link_downed_counter = min_t(u64, hca->link_downed, U8_MAX);
		break;
	case IB_PMA_PORT_COUNTERS_EXT:
		data->wide.port_xmit_data = cpu_to_be64(hca->port_xmit_data);
		break;
	default:
		return IB_MAD_RESULT_FAILURE;
	}
	return IB_MAD_RESULT_SUCCESS | IB_MAD_RESULT_REPLY;
}

static int labhca_create_qp(struct ib_qp *qp, struct ib_qp_init_attr *attr, struct ib_udata *udata)
{
	qp->qp_num = atomic_inc_return(&to_labhca(qp->device)->last_qp_num);
	return 0;
}

/* ib_ipoib takes only a device that has all of these verbs. They need not do anything. */
#define ACCEPT(verb, ...) static int labhca_##verb(__VA_ARGS__) { return 0; }
#define NO_MR(verb, ...) static struct ib_mr *labhca_##verb(__VA_ARGS__) { return ERR_PTR(-EOPNOTSUPP); }

ACCEPT(alloc_pd, struct ib_pd *pd, struct ib_udata *udata)
ACCEPT(dealloc_pd, struct ib_pd *pd, struct ib_udata *udata)
#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 11, 0)
ACCEPT(create_cq, struct ib_cq *cq, const struct ib_cq_init_attr *attr, struct ib_udata *udata)
#else
ACCEPT(create_cq, struct ib_cq *cq, const struct ib_cq_init_attr *attr, struct uverbs_attr_bundle *all)
#endif
ACCEPT(destroy_cq, struct ib_cq *cq, struct ib_udata *udata)
ACCEPT(poll_cq, struct ib_cq *cq, int room, struct ib_wc *wc)
ACCEPT(req_notify_cq, struct ib_cq *cq, enum ib_cq_notify_flags flags)
ACCEPT(modify_qp, struct ib_qp *qp, struct ib_qp_attr *attr, int mask, struct ib_udata *udata)
ACCEPT(destroy_qp, struct ib_qp *qp, struct ib_udata *udata)
ACCEPT(post_send, struct ib_qp *qp, const struct ib_send_wr *wr, const struct ib_send_wr **bad)
ACCEPT(post_recv, struct ib_qp *qp, const struct ib_recv_wr *wr, const struct ib_recv_wr **bad)
ACCEPT(dereg_mr, struct ib_mr *mr, struct ib_udata *udata)
NO_MR(get_dma_mr, struct ib_pd *pd, int access)
NO_MR(reg_user_mr, struct ib_pd *pd, u64 start, u64 size, u64 iova, int access, struct ib_udata *udata)

#define VERB(verb) .verb = labhca_##verb

static const struct ib_device_ops labhca_ops = {
	.owner = THIS_MODULE,
	.get_port_immutable = labhca_port_immutable,
	VERB(query_device), VERB(query_port), VERB(query_gid), VERB(query_pkey), VERB(process_mad),
	VERB(alloc_pd), VERB(dealloc_pd),
	VERB(create_cq), VERB(destroy_cq), VERB(poll_cq), VERB(req_notify_cq),
	VERB(create_qp), VERB(modify_qp), VERB(destroy_qp), VERB(post_send), VERB(post_recv),
	VERB(get_dma_mr), VERB(reg_user_mr), VERB(dereg_mr),
	INIT_RDMA_OBJ_SIZE(ib_pd, labhca_pd, core),
	INIT_RDMA_OBJ_SIZE(ib_cq, labhca_cq, core),
	INIT_RDMA_OBJ_SIZE(ib_qp, labhca_qp, core),
};

/* Logs what is written as an error of mlx5. A program cannot: /dev/kmsg refuses it the kernel's facility. */
static ssize_t labhca_log(struct file *file, const char __user *text, size_t size, loff_t *offset)
{
	char *message = memdup_user_nul(text, size);

	if (IS_ERR(message))
		return PTR_ERR(message);
	pr_err("mlx5_core %s: %s\n", dev_name(file->private_data), message);
	kfree(message);
	return size;
}

static const struct file_operations labhca_log_ops = { .open = simple_open, .write = labhca_log };

#define CONTROL(hca, type, name) debugfs_create_##type(#name, 0600, (hca)->controls, &(hca)->name)

static int labhca_probe(struct pci_dev *pdev, const struct pci_device_id *id)
{
	struct labhca *hca = ib_alloc_device(labhca, ibdev);
	int err;

	if (!hca)
		return -ENOMEM;

	hca->state = IB_PORT_ACTIVE;
	hca->phys_state = IB_PORT_PHYS_STATE_LINK_UP;
	hca->width = IB_WIDTH_4X;
	hca->speed = IB_SPEED_EDR;
	/* Queue pairs 0 and 1 are reserved for management. */
	atomic_set(&hca->last_qp_num, 1);
	/* Locally administered, and the same whenever a card is in this slot. */
	hca->ibdev.node_guid = cpu_to_be64(0x02001ab000000000 | pci_dev_id(pdev));
	hca->ibdev.node_type = RDMA_NODE_IB_CA;
	hca->ibdev.phys_port_cnt = 1;
	hca->ibdev.num_comp_vectors = 1;
	hca->ibdev.dev.parent = &pdev->dev;
	ib_set_device_ops(&hca->ibdev, &labhca_ops);

	hca->controls = debugfs_create_dir(pci_name(pdev), labhca_debugfs);
	CONTROL(hca, u8, state);
	CONTROL(hca, u8, phys_state);
	CONTROL(hca, u8, width);
	CONTROL(hca, u16, speed);
	CONTROL(hca, u16, last_pkey);
	CONTROL(hca, u64, symbol_error);
	CONTROL(hca, u64, link_downed);
	CONTROL(hca, u64, port_rcv_errors);
	CONTROL(hca, u64, port_xmit_wait);
	CONTROL(hca, u64, port_xmit_data);
	CONTROL(hca, bool, counters_fail);
	debugfs_create_file("log", 0200, hca->controls, &pdev->dev, &labhca_log_ops);

	pci_set_drvdata(pdev, hca);
	err = ib_register_device(&hca->ibdev, "lab%d", NULL);
	if (err) {
		debugfs_remove(hca->controls);
		ib_dealloc_device(&hca->ibdev);
	}
	return err;
}

static void labhca_remove(struct pci_dev *pdev)
{
	struct labhca *hca = pci_get_drvdata(pdev);

	debugfs_remove(hca->controls);
	ib_unregister_device(&hca->ibdev);
	ib_dealloc_device(&hca->ibdev);
}

/* QEMU's e1000e. */
static const struct pci_device_id labhca_ids[] = { { PCI_VDEVICE(INTEL, 0x10d3) }, {} };

static struct pci_driver labhca_driver = {
	.name = KBUILD_MODNAME,
	.id_table = labhca_ids,
	.probe = labhca_probe,
	.remove = labhca_remove,
};

/* There is no exit function: the module lasts as long as the guest. */
static int __init labhca_init(void)
{
	labhca_debugfs = debugfs_create_dir(KBUILD_MODNAME, NULL);
	return pci_register_driver(&labhca_driver);
}
module_init(labhca_init);

MODULE_DESCRIPTION("Stub InfiniBand adapter for fabricwatch's tests");
MODULE_LICENSE("GPL");
