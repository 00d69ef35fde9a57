/* The options and the queue-pair set-up of verbs_send. */
#ifndef VERBS_SETUP_H
#define VERBS_SETUP_H

#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <infiniband/verbs.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { MAX_SIZES = 64 };

struct options {
    enum ibv_qp_type transport;
    bool write, with_imm;
    const char *remote, *local;
    uint64_t sizes[MAX_SIZES], n_sizes;
    uint64_t qpn, local_qpn, qkey, psn, rkey, vaddr, count, mtu, first, imm, tclass;
    uint64_t ack_timeout, gap_us, seconds;
};

struct endpoint {
    struct ibv_pd* pd;
    struct ibv_cq* cq;
    struct ibv_qp* qp;
    struct ibv_ah_attr path;
};

static const char USAGE[] =
    "options (numbers are decimal or 0x hex):\n"
    "  --remote IP       the peer; IPv4 or IPv6 chooses the kind of GID (required)\n"
    "  --local IP        source GID (the first of that family that is not link-local)\n"
    "  --transport T     ud, uc or rc (ud)\n"
    "  --op OP           send, send_imm, write or write_imm (send)\n"
    "  --qpn N           the peer's QP number (17)\n"
    "  --local-qpn N     make and destroy QPs until the device hands out this number\n"
    "  --qkey N          UD Q_Key (0x11111111)\n"
    "  --psn N           first PSN (0)\n"
    "  --rkey N          R_Key of writes\n"
    "  --vaddr N         address of the first write; the others follow with no gap (0)\n"
    "  --size N[,N...]   message sizes, used in rotation (920)\n"
    "  --count N         number of messages (1)\n"
    "  --mtu N           path MTU of UC and RC: 256, 512, 1024, 2048 or 4096 (1024)\n"
    "  --first N         number of the first message, which seeds its payload (0)\n"
    "  --imm N           message i carries the immediate N + i (0)\n"
    "  --tclass N        IP traffic class (0)\n"
    "  --ack-timeout N   RC retry timer, 4.096 us * 2^N (18)\n"
    "  --gap-us N        pause after each message (0)\n"
    "  --seconds N       give up after this long (30)\n";

static inline double now(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return (double)t.tv_sec + (double)t.tv_nsec * 1e-9;
}

/* For the verbs that return an errno value. */
static inline void check(int result, const char* what) {
    if (result) errx(1, "%s: %s", what, strerror(result));
}

static inline void* need(void* result, const char* what) {
    if (!result) err(1, "%s", what);
    return result;
}

static inline uint64_t number(const char* name, const char* text, uint64_t max) {
    char* end;
    errno = 0;
    uint64_t value = strtoull(text, &end, 0);
    if (errno || end == text || *end || *text == '-' || value > max)
        errx(2, "--%s: '%s' is not a number from 0 to %" PRIu64, name, text, max);
    return value;
}

static inline uint32_t message_size(const struct options* o, uint64_t k) { return (uint32_t)o->sizes[k % o->n_sizes]; }

static inline struct options parse_options(int argc, char** argv) {
    struct options o = {.transport = IBV_QPT_UD,
                        .sizes = {920},
                        .n_sizes = 1,
                        .qpn = 17,
                        .qkey = 0x11111111,
                        .count = 1,
                        .mtu = 1024,
                        .ack_timeout = 18,
                        .seconds = 30};
    const char *transport = "ud", *op = "send", *sizes = NULL;
    const struct {
        const char *name, **text;
        uint64_t *value, max;
    } table[] = {
        {"remote", &o.remote, NULL, 0},
        {"local", &o.local, NULL, 0},
        {"transport", &transport, NULL, 0},
        {"op", &op, NULL, 0},
        {"size", &sizes, NULL, 0},
        {"qpn", NULL, &o.qpn, 0xffffff},
        {"local-qpn", NULL, &o.local_qpn, 0xffffff},
        {"qkey", NULL, &o.qkey, UINT32_MAX},
        {"psn", NULL, &o.psn, 0xffffff},
        {"rkey", NULL, &o.rkey, UINT32_MAX},
        {"vaddr", NULL, &o.vaddr, UINT64_MAX},
        {"count", NULL, &o.count, UINT32_MAX},
        {"mtu", NULL, &o.mtu, 4096},
        {"first", NULL, &o.first, UINT32_MAX},
        {"imm", NULL, &o.imm, UINT32_MAX},
        {"tclass", NULL, &o.tclass, 255},
        {"ack-timeout", NULL, &o.ack_timeout, 31},
        {"gap-us", NULL, &o.gap_us, 999999},
        {"seconds", NULL, &o.seconds, 86400},
    };
    const size_t n = sizeof table / sizeof *table;
    for (int a = 1; a < argc; a += 2) {
        size_t t = 0;
        while (t < n && (strncmp(argv[a], "--", 2) || strcmp(argv[a] + 2, table[t].name))) t++;
        if (t == n || a + 1 == argc) errx(2, "cannot use '%s'\n%s", argv[a], USAGE);
        if (table[t].text)
            *table[t].text = argv[a + 1];
        else
            *table[t].value = number(table[t].name, argv[a + 1], table[t].max);
    }
    if (!o.remote) errx(2, "--remote is required\n%s", USAGE);

    if (!strcmp(transport, "uc"))
        o.transport = IBV_QPT_UC;
    else if (!strcmp(transport, "rc"))
        o.transport = IBV_QPT_RC;
    else if (strcmp(transport, "ud"))
        errx(2, "unknown transport '%s'", transport);

    o.write = !strcmp(op, "write") || !strcmp(op, "write_imm");
    o.with_imm = !strcmp(op, "send_imm") || !strcmp(op, "write_imm");
    if (!o.write && !o.with_imm && strcmp(op, "send")) errx(2, "unknown op '%s'", op);
    if (o.write && o.transport == IBV_QPT_UD) errx(2, "UD has no write");
    if (o.mtu < 256 || (o.mtu & (o.mtu - 1))) errx(2, "--mtu must be a power of two from 256");

    if (sizes) {
        char *copy = need(strdup(sizes), "strdup"), *rest = copy;
        for (o.n_sizes = 0; rest; o.n_sizes++) {
            if (o.n_sizes == MAX_SIZES) errx(2, "--size: at most %d sizes", MAX_SIZES);
            o.sizes[o.n_sizes] = number("size", strsep(&rest, ","), 1u << 26);
        }
        free(copy);
    }
    return o;
}

static inline union ibv_gid gid_of(const char* ip) {
    union ibv_gid gid = {.raw = {[10] = 0xff, [11] = 0xff}};
    if (inet_pton(AF_INET, ip, gid.raw + 12) != 1 && inet_pton(AF_INET6, ip, gid.raw) != 1)
        errx(2, "'%s' is not an IP address", ip);
    return gid;
}

static inline bool is_ipv4(const union ibv_gid* gid) { return !memcmp(gid->raw, "\0\0\0\0\0\0\0\0\0\0\xff\xff", 12); }

static inline uint8_t source_gid_index(struct ibv_context* device, const struct options* o) {
    union ibv_gid wanted = gid_of(o->local ? o->local : o->remote);
    for (uint32_t index = 0; index < 256; index++) {
        struct ibv_gid_entry e;
        if (ibv_query_gid_ex(device, 1, index, &e, 0) || e.gid_type != IBV_GID_TYPE_ROCE_V2) continue;
        if (o->local ? !memcmp(&e.gid, &wanted, sizeof wanted)
                     : is_ipv4(&e.gid) == is_ipv4(&wanted) && e.gid.raw[0] != 0xfe)
            return (uint8_t)index;
    }
    errx(1, "the device has no suitable RoCEv2 GID");
}

/* Takes the QP from RESET to RTS with no handshake: all it knows of the peer is in the options. */
static inline void connect_qp(const struct endpoint* e, const struct options* o) {
    bool ud = o->transport == IBV_QPT_UD, rc = o->transport == IBV_QPT_RC;
    struct ibv_qp_attr a = {.port_num = 1,
                            .qkey = (uint32_t)o->qkey,
                            .qp_access_flags = IBV_ACCESS_REMOTE_WRITE,
                            .ah_attr = e->path,
                            .path_mtu = IBV_MTU_256 + __builtin_ctzll(o->mtu / 256),
                            .dest_qp_num = (uint32_t)o->qpn,
                            .rq_psn = (uint32_t)o->psn,
                            .sq_psn = (uint32_t)o->psn,
                            .timeout = (uint8_t)o->ack_timeout,
                            .retry_cnt = 7,
                            .rnr_retry = 7 /* for ever */,
                            .min_rnr_timer = 26,
                            .max_rd_atomic = 1,
                            .max_dest_rd_atomic = 1};
    int init = IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT;
    int rtr = IBV_QP_STATE, rts = IBV_QP_STATE | IBV_QP_SQ_PSN;
    init |= ud ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS;
    if (!ud) rtr |= IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;
    if (rc) rtr |= IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
    if (rc) rts |= IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC;
    a.qp_state = IBV_QPS_INIT;
    check(ibv_modify_qp(e->qp, &a, init), "QP to INIT");
    a.qp_state = IBV_QPS_RTR;
    check(ibv_modify_qp(e->qp, &a, rtr), "QP to RTR (does the peer answer ARP/ND?)");
    a.qp_state = IBV_QPS_RTS;
    check(ibv_modify_qp(e->qp, &a, rts), "QP to RTS");
}

static inline struct endpoint open_endpoint(const struct options* o, uint32_t sends) {
    struct endpoint e = {.path = {.is_global = 1, .port_num = 1}};
    e.path.grh.dgid = gid_of(o->remote);
    e.path.grh.hop_limit = 64;
    e.path.grh.traffic_class = (uint8_t)o->tclass;

    struct ibv_device** devices = ibv_get_device_list(NULL);
    if (!devices || !devices[0]) errx(1, "no RDMA device");
    struct ibv_context* device = need(ibv_open_device(devices[0]), "ibv_open_device");
    ibv_free_device_list(devices);
    e.path.grh.sgid_index = source_gid_index(device, o);
    e.pd = need(ibv_alloc_pd(device), "ibv_alloc_pd");
    e.cq = need(ibv_create_cq(device, (int)sends, NULL, NULL, 0), "ibv_create_cq");

    /* rxe numbers its QPs upwards, so a chosen number is reached by using up those below it. */
    for (uint64_t tries = 0;; tries++) {
        struct ibv_qp_init_attr init = {
            .send_cq = e.cq, .recv_cq = e.cq, .sq_sig_all = 1, .qp_type = o->transport, .cap = {sends, 1, 1, 1, 0}};
        e.qp = need(ibv_create_qp(e.pd, &init), "ibv_create_qp");
        if (!o->local_qpn || e.qp->qp_num == o->local_qpn) break;
        if (e.qp->qp_num > o->local_qpn || tries > o->local_qpn)
            errx(1, "cannot get QP number %" PRIu64 ": now at %u", o->local_qpn, e.qp->qp_num);
        check(ibv_destroy_qp(e.qp), "ibv_destroy_qp");
    }
    connect_qp(&e, o);
    return e;
}

/* Returns whether a completion was waiting. A failed one ends the program. */
static inline bool poll_completion(const struct endpoint* e, struct ibv_wc* wc) {
    int n = ibv_poll_cq(e->cq, 1, wc);
    if (n < 0) errx(1, "ibv_poll_cq failed");
    if (n && wc->status != IBV_WC_SUCCESS) errx(1, "message %" PRIu64 ": %s", wc->wr_id, ibv_wc_status_str(wc->status));
    return n;
}

#endif
