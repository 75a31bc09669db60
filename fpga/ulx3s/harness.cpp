// The Verilated ULX3S design with the SDRAM and the host's UART on its pins, as a library for simulation.py.

#include <deque>

#include "Vcore.h"
#include "sdram.h"
#include "verilated.h"

// The host's end of the line. Its bits need not last a whole number of cycles.
struct Uart {
    double bit_cycles, sent = 0, heard = -1;
    std::deque<uint8_t> outgoing, incoming;
    unsigned bits = 0, count = 0;

    bool drive() {
        if (outgoing.empty()) return true;
        bool level = (0x200 | outgoing.front() << 1) >> int(sent / bit_cycles) & 1;
        if (++sent >= 10 * bit_cycles) sent -= 10 * bit_cycles, outgoing.pop_front();
        return level;
    }

    void listen(bool level) {
        if (heard < 0 && level) return;
        if (++heard + 0.5 < (count + 0.5) * bit_cycles) return;
        bits |= level << count;
        if (++count < 10) return;
        if (level) incoming.push_back(bits >> 1);
        heard = -1, bits = count = 0;
    }
};

struct Board {
    VerilatedContext context;
    Vcore top{&context};
    Sdram sdram;
    Uart uart;

    Board(const Timing& timing, double period, double bit_cycles) : sdram(timing, period), uart{bit_cycles} {}

    // The SDRAM's clock rises shortly before the system's.
    void tick() {
        top.uart_rx = uart.drive();
        top.clk = 0;
        top.eval();
        top.sdram_dq_i = sdram.edge({bool(top.sdram_cke), bool(top.sdram_cs_n), bool(top.sdram_ras_n),
                                     bool(top.sdram_cas_n), bool(top.sdram_we_n), top.sdram_ba, top.sdram_a,
                                     top.sdram_dqm, top.sdram_dq_o, bool(top.sdram_dq_oe)});
        top.clk = 1;
        top.eval();
        uart.listen(top.uart_tx);
    }
};

#pragma GCC visibility push(default)
extern "C" {

Board* create(const Timing* timing, double period, uint32_t rate, double bit_cycles) {
    auto* board = new Board(*timing, period, bit_cycles);
    board->top.rate = rate;
    board->top.eval();  // Until then the outputs hold anything.
    return board;
}

void destroy(Board* board) {
    if (!board) return;
    Verilated::threadContextp(&board->context);
    board->top.final();
    delete board;
}

void* memory(Board* board) { return board->sdram.words.data(); }

const char* violation(Board* board, double* time) {
    *time = board->sdram.violation_ns;
    return board->sdram.violation;
}

// Stops early if one of the `leds` is lit.
void run(Board* board, uint64_t cycles, uint32_t leds) {
    while (cycles-- && !(board->top.led & leds)) board->tick();
}

void put(Board* board, const uint8_t* bytes, uint32_t count) {
    board->uart.outgoing.insert(board->uart.outgoing.end(), bytes, bytes + count);
}

uint32_t take(Board* board, uint8_t* bytes, uint32_t most) {
    std::deque<uint8_t>& incoming = board->uart.incoming;
    uint32_t count = std::min<size_t>(most, incoming.size());
    std::copy_n(incoming.begin(), count, bytes);
    incoming.erase(incoming.begin(), incoming.begin() + count);
    return count;
}
}
