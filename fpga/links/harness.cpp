// The Verilated core with a timed model of its external memory, as a library for verilator.py.

#include <cstdint>
#include <cstring>
#include <deque>
#include <random>

#include "Vcore.h"
#include "verilated.h"

struct Profile {
    uint32_t latency, outstanding, burst_gap, turnaround, cycles_per_beat, duplex;
};

struct Burst {
    uint64_t address, earliest;
    uint32_t beats;
    bool write;
};

// One data path. It serves its bursts in the order of their addresses.
struct Bus {
    std::deque<Burst> bursts;
    uint64_t free = 0;
    bool wrote = false;
};

struct Response {
    uint64_t time;
    uint8_t code;
};

struct System {
    static constexpr uint8_t OKAY = 0, DECERR = 3;
    static constexpr size_t BEAT = sizeof(Vcore::m_axi_rdata);

    VerilatedContext context;
    Vcore core{&context};
    Profile profile{};
    uint8_t *memory = nullptr, *writes = nullptr;
    uint64_t base = 0, size = 0, now = 0;
    Bus buses[2];
    std::deque<Response> responses;
    uint8_t write_code = OKAY;
    bool write_turn = false;

    std::minstd_rand chance;
    double stalls = 0;
    enum Channel { AR, R, AW, W, B, CHANNELS };
    uint64_t resumes[CHANNELS] = {};

    // At random, a channel pauses: mostly for one cycle, and now and then for long enough to fill a FIFO.
    bool paused(Channel channel) {
        if (stalls && now >= resumes[channel] && chance() < stalls * chance.max())
            resumes[channel] = now + (chance() % 64 ? 1 : chance() % 200);
        return now < resumes[channel];
    }

    uint8_t* find(uint64_t address) { return address - base < size ? memory + (address - base) : nullptr; }

    Bus& bus(bool write) { return buses[profile.duplex && write]; }

    // Whether a beat in this direction may pass in this cycle.
    bool open(bool write) {
        Bus& path = bus(write);
        if (path.bursts.empty() || path.bursts.front().write != write) return false;
        uint64_t free = path.free + (path.wrote != write ? profile.turnaround : 0);
        return now >= free && now >= path.bursts.front().earliest;
    }

    // Account for one beat, and tell whether it ended its burst.
    bool pass(bool write) {
        Bus& path = bus(write);
        Burst& burst = path.bursts.front();
        burst.address += BEAT;
        bool last = --burst.beats == 0;
        path.wrote = write;
        path.free = now + profile.cycles_per_beat + (last ? profile.burst_gap : 0);
        if (last) path.bursts.pop_front();
        return last;
    }

    // No output of the core depends on an input in the same cycle, so all handshakes are known here.
    void serve() {
        core.m_axi_bvalid = !paused(B) && !responses.empty() && now >= responses.front().time;
        if (core.m_axi_bvalid) {
            core.m_axi_bresp = responses.front().code;
            if (core.m_axi_bready) responses.pop_front();
        }
        core.m_axi_rvalid = !paused(R) && open(false);
        core.m_axi_wready = !paused(W) && open(true);
        if (core.m_axi_rvalid) {
            const Burst& burst = bus(false).bursts.front();
            uint8_t* bytes = find(burst.address);
            if (bytes) std::memcpy(&core.m_axi_rdata, bytes, BEAT);
            core.m_axi_rresp = bytes ? OKAY : DECERR;
            core.m_axi_rlast = burst.beats == 1;
            if (core.m_axi_rready) pass(false);
        }
        if (core.m_axi_wready && core.m_axi_wvalid) {
            uint8_t* bytes = find(bus(true).bursts.front().address);
            if (bytes) std::memcpy(bytes, &core.m_axi_wdata, BEAT), ++writes[(bytes - memory) / BEAT];
            if (!bytes) write_code = DECERR;
            if (pass(true)) {
                responses.push_back({now + profile.latency, write_code});
                write_code = OKAY;
            }
        }

        bool room = buses[0].bursts.size() + buses[1].bursts.size() < profile.outstanding;
        core.m_axi_awready = !paused(AW) && room && core.m_axi_awvalid && (write_turn || !core.m_axi_arvalid);
        core.m_axi_arready = !paused(AR) && room && core.m_axi_arvalid && !core.m_axi_awready;
        if (core.m_axi_arready)
            bus(false).bursts.push_back({core.m_axi_araddr, now + profile.latency, core.m_axi_arlen + 1u, false});
        if (core.m_axi_awready) bus(true).bursts.push_back({core.m_axi_awaddr, now, core.m_axi_awlen + 1u, true});
        if (core.m_axi_arready || core.m_axi_awready) write_turn = core.m_axi_arready;
    }

    void tick() {
        serve();
        core.clk = 0;
        core.eval();
        core.clk = 1;
        core.eval();
        ++now;
    }

    // Tick through the cycle in which `flag` is high, or give up.
    bool handshake(const uint8_t& flag) {
        for (int cycle = 0; cycle < 100; ++cycle) {
            bool high = flag;
            tick();
            if (high) return true;
        }
        return false;
    }
};

#pragma GCC visibility push(default)
extern "C" {

System* create(const Profile* profile, double stalls) {
    auto* system = new System;
    system->profile = *profile;
    system->stalls = stalls;
    system->core.s_axi_wstrb = 0xF;
    system->core.s_axi_bready = system->core.s_axi_rready = 1;
    system->core.rst = 1;
    system->tick();
    system->core.rst = 0;
    return system;
}

void destroy(System* system) {
    if (!system) return;
    Verilated::threadContextp(&system->context);
    system->core.final();
    delete system;
}

void attach(System* system, uint8_t* memory, uint8_t* writes, uint64_t base, uint64_t size) {
    system->memory = memory;
    system->writes = writes;
    system->base = base;
    system->size = size;
}

void run(System* system, uint64_t cycles) {
    while (cycles-- && !system->core.irq) system->tick();
}

// Both return -1 if the core does not answer.
int64_t write_register(System* system, uint32_t offset, uint32_t value) {
    Vcore& core = system->core;
    core.s_axi_awaddr = offset;
    core.s_axi_wdata = value;
    core.s_axi_awvalid = core.s_axi_wvalid = 1;
    bool taken = system->handshake(core.s_axi_awready);
    core.s_axi_awvalid = core.s_axi_wvalid = 0;
    return taken && system->handshake(core.s_axi_bvalid) ? 0 : -1;
}

int64_t read_register(System* system, uint32_t offset) {
    Vcore& core = system->core;
    core.s_axi_araddr = offset;
    core.s_axi_arvalid = 1;
    bool taken = system->handshake(core.s_axi_arready);
    core.s_axi_arvalid = 0;
    return taken && system->handshake(core.s_axi_rvalid) ? int64_t{core.s_axi_rdata} : -1;
}
}
