/* Sends known data to a given address and QP with no handshake, as an FPGA would. */
#include "verbs_setup.h"

enum { WINDOW = 16 }; /* messages in flight */

/* Byte j of message i: the top byte of (i + 1) * 2654435761 + j * 2246822519, modulo 2^32. */
static uint8_t payload_byte(uint32_t i, uint32_t j) {
    return (uint8_t)(((i + 1) * 2654435761u + j * 2246822519u) >> 24);
}

int main(int argc, char** argv) {
    struct options o = parse_options(argc, argv);
    struct endpoint e = open_endpoint(&o, WINDOW);

    size_t slot = 1;
    for (uint64_t k = 0; k < o.n_sizes; k++)
        if (o.sizes[k] > slot) slot = o.sizes[k];
    uint8_t* buffer = need(calloc(WINDOW, slot), "calloc");
    struct ibv_mr* mr = need(ibv_reg_mr(e.pd, buffer, WINDOW * slot, 0), "ibv_reg_mr");

    struct ibv_sge sge = {.lkey = mr->lkey};
    struct ibv_send_wr wr = {.sg_list = &sge, .num_sge = 1}, *bad;
    wr.opcode = o.write ? (o.with_imm ? IBV_WR_RDMA_WRITE_WITH_IMM : IBV_WR_RDMA_WRITE)
                        : (o.with_imm ? IBV_WR_SEND_WITH_IMM : IBV_WR_SEND);
    if (o.transport == IBV_QPT_UD) {
        struct ibv_port_attr port;
        check(ibv_query_port(e.pd->context, 1, &port), "ibv_query_port");
        if (slot > 128u << port.active_mtu)
            errx(2, "a UD message holds at most %u bytes on this link", 128u << port.active_mtu);
        wr.wr.ud.ah = need(ibv_create_ah(e.pd, &e.path), "ibv_create_ah (does the peer answer ARP/ND?)");
        wr.wr.ud.remote_qpn = (uint32_t)o.qpn;
        wr.wr.ud.remote_qkey = (uint32_t)o.qkey;
    }

    uint64_t posted = 0, done = 0, bytes = 0;
    double start = now();
    while (done < o.count) {
        struct ibv_wc wc;
        if (poll_completion(&e, &wc)) {
            done++;
        } else if (posted < o.count && posted - done < WINDOW) {
            uint32_t i = (uint32_t)(o.first + posted), size = message_size(&o, posted);
            uint8_t* data = buffer + posted % WINDOW * slot;
            for (uint32_t j = 0; j < size; j++) data[j] = payload_byte(i, j);
            sge.addr = (uintptr_t)data;
            sge.length = size;
            wr.wr_id = posted++;
            wr.imm_data = htonl((uint32_t)o.imm + i);
            if (o.write) {
                wr.wr.rdma.remote_addr = o.vaddr + bytes;
                wr.wr.rdma.rkey = (uint32_t)o.rkey;
            }
            check(ibv_post_send(e.qp, &wr, &bad), "ibv_post_send");
            bytes += size;
            if (o.gap_us) usleep((useconds_t)o.gap_us);
        } else {
            usleep(200);
        }
        if (now() - start > (double)o.seconds) errx(1, "out of time after %" PRIu64 " messages", done);
    }
    double elapsed = now() - start;
    printf("sent qpn=%u messages=%" PRIu64 " bytes=%" PRIu64 " seconds=%.3f messages_per_s=%.0f\n", e.qp->qp_num, done,
           bytes, elapsed, (double)done / elapsed);
    return 0;
}
