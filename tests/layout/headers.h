#include <netinet/in.h>
#include <net/if.h>

#include <infiniband/umad.h>
#include <infiniband/verbs.h>

#include <linux/dcbnl.h>
#include <linux/ethtool.h>
#include <linux/genetlink.h>
#include <linux/rtnetlink.h>
#include <linux/sockios.h>
#include <rdma/rdma_user_cm.h>
