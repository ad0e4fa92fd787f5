// Small messages through `pipeline::serve`.
#include <deque>
#include <future>
#include <thread>

#include "groups/groups.hpp"
#include "work/chain_work.hpp"

namespace bench {
namespace {

using chain_producer = sluice::producer<sluice::in<float, float, float>, sluice::out<float>>;

constexpr unsigned most_in_flight = 4;

unsigned sender_threads() { return std::clamp(sluice::usable_cores() - 1, 1U, most_lanes); }

/// Pinned room for the messages that each lane has in flight.
class post {
 public:
  post(const workbench& bench, std::size_t items)
      : items_(items),
        memory_(4 * places * items * sizeof(float), bench.on_gpu().device),
        all_(make_chain(arena(memory_), places * items)) {}

  /// The arrays of a lane's message with that number.
  [[nodiscard]] chain_arrays at(unsigned lane, std::size_t number = 0) const {
    return all_.part((lane * most_in_flight + number % most_in_flight) * items_, items_);
  }

 private:
  static constexpr std::size_t places = std::size_t{most_lanes} * most_in_flight;
  std::size_t items_;
  sluice::pinned_array<std::byte> memory_;
  chain_arrays all_;
};

/// Makes a message differ from the last in its arrays, at both ends, and poisons its result.
chain_arrays renew(const chain_arrays& message) {
  message.a.front() += 1;
  message.d.back() += 1;
  poison(message.result);
  return message;
}

/// A service of the chain in one mode. It starts with its first turn, so that its failure is its own.
class served {
 public:
  served(const workbench& bench, sluice::mode mode) : how_(bench.on_gpu()) { how_.mode = mode; }

  [[nodiscard]] std::string name() const { return is_resident() ? "sluice, resident" : "sluice"; }
  [[nodiscard]] bool is_resident() const { return how_.mode == sluice::mode::resident; }
  chain_producer& producer(unsigned lane) { return producers_[lane]; }

  /// Gives `inner` this many producers. After each turn it waits until an idle resident kernel has left the GPU.
  contender hosting(unsigned lanes, contender inner) {
    inner.turn = [this, lanes, turn = std::move(inner.turn)] {
      if (!service_) service_ = sluice::ready::fused_chain().serve(how_);
      while (producers_.size() < lanes) producers_.push_back(service_->connect());
      std::vector<double> samples = turn();
      if (is_resident()) std::this_thread::sleep_for(std::chrono::milliseconds(5));
      return samples;
    };
    return inner;
  }

 private:
  sluice::schedule how_;
  std::optional<sluice::service<sluice::in<float, float, float>, sluice::out<float>>> service_;
  std::vector<chain_producer> producers_;
};

std::array<served, 2> both_modes(const workbench& bench) {
  return {served(bench, sluice::mode::automatic), served(bench, sluice::mode::resident)};
}

/// Keeps the hand-written resident kernel on the GPU for each turn of the contender that `make` returns.
contender with_resident_kernel(workbench& bench, unsigned lanes, bool computes,
                               const std::function<contender(std::unique_ptr<resident_kernel>&)>& make) {
  const auto kernel = std::make_shared<std::unique_ptr<resident_kernel>>();
  contender made = make(*kernel);
  made.turn = [=, &bench, turn = std::move(made.turn)] {
    *kernel = bench.by_hand().start_resident(lanes, computes);
    std::vector<double> samples = turn();
    kernel->reset();
    return samples;
  };
  return made;
}

void call(chain_producer& sender, const chain_arrays& message) {
  sender.call({message.a, message.b, message.d}, {message.result});
}

/// One lane's messages that are under way, oldest first.
class flights {
 public:
  flights(chain_producer& sender, const post& room, unsigned lane) : sender_(sender), room_(room), lane_(lane) {}

  [[nodiscard]] std::size_t sent() const { return received_ + futures_.size(); }
  [[nodiscard]] std::size_t received() const { return received_; }
  [[nodiscard]] bool has_room() const { return futures_.size() < most_in_flight; }
  [[nodiscard]] bool has_arrival() { return !futures_.empty() && futures_.front().ready(); }

  void send() {
    const chain_arrays message = renew(room_.at(lane_, sent()));
    futures_.push_back(sender_.submit({message.a, message.b, message.d}, {message.result}));
  }

  void receive() {
    futures_.front().get();
    futures_.pop_front();
    verify_chain(room_.at(lane_, received_++));
  }

 private:
  chain_producer& sender_;
  const post& room_;
  unsigned lane_;
  std::size_t received_ = 0;
  std::deque<sluice::future> futures_;
};

contender round_trips(std::string name, std::size_t runs, const chain_arrays& message, action trip) {
  return duration(std::move(name), runs, std::move(trip),
                  {[message] { renew(message); }, [message] { verify_chain(message); }});
}

contender round_trips(served& service, std::size_t runs, const chain_arrays& message) {
  const auto trip = [&service, message] { call(service.producer(0), message); };
  return service.hosting(1, round_trips(service.name(), runs, message, trip));
}

contender loop_round_trips(workbench& bench, std::size_t runs, const chain_arrays& message) {
  return round_trips("the loop", runs, message, [&bench, message] { bench.by_hand().round_trip(0, message); });
}

void round_trip(workbench& bench) {
  const post room(bench, message_items);
  const chain_arrays message = room.at(0);
  const std::size_t runs = bench.scaled(2000);
  auto services = both_modes(bench);
  const auto [loop, floor, by_hand, launched, resident] = bench.race(
      bench.rounds(15), loop_round_trips(bench, runs, message),
      with_resident_kernel(bench, 1, false,
                           [&](auto& kernel) { return duration("flag and answer", runs, [&] { kernel->ring(0); }); }),
      with_resident_kernel(bench, 1, true,
                           [&](auto& kernel) {
                             return round_trips("resident by hand", runs, message, [&] { kernel->call(0, message); });
                           }),
      round_trips(services[0], runs, message), round_trips(services[1], runs, message));
  bench.compare("default / loop", launched / loop, {at_most(0.45)});
  bench.compare("resident / by hand", resident / by_hand, {at_most(1.25)});
  bench.compare("resident / by hand, p99", resident.p99() / by_hand.p99(), {at_most(1.25)});
  bench.compare("resident / flag and answer", resident / floor, {at_most(1.4)});
  bench.compare("resident / loop", resident / loop);
}

/// What a throughput counts.
struct tally {
  const char* unit;
  double per_message;
};

constexpr tally in_messages{"messages/s", 1};

/// Each thread sends `each` messages with `send_all(lane)`. Renewing and verifying them is on the clock.
contender throughput(std::string name, tally counted, unsigned threads, std::size_t each,
                     std::function<void(unsigned)> send_all) {
  return {
      std::move(name), counted.unit, [=, send_all = std::move(send_all)] {
        return std::vector{counted.per_message * static_cast<double>(threads * each) / on_threads(threads, send_all)};
      }};
}

contender one_in_flight(std::string name, const post& room, std::size_t each,
                        std::function<void(unsigned, const chain_arrays&)> trip) {
  return throughput(std::move(name), in_messages, sender_threads(), each,
                    [&room, each, trip = std::move(trip)](unsigned lane) {
                      const chain_arrays message = room.at(lane);
                      for (std::size_t sent = 0; sent < each; ++sent) {
                        trip(lane, renew(message));
                        verify_chain(message);
                      }
                    });
}

contender one_in_flight(served& service, const post& room, std::size_t each) {
  const auto trip = [&service](unsigned lane, const chain_arrays& message) { call(service.producer(lane), message); };
  return service.hosting(sender_threads(), one_in_flight(service.name(), room, each, trip));
}

contender several_in_flight(served& service, const post& room, tally counted, unsigned threads, std::size_t each) {
  const auto send_all = [&service, &room, each](unsigned lane) {
    for (flights under_way(service.producer(lane), room, lane); under_way.received() < each;) {
      while (under_way.has_room() && under_way.sent() < each) under_way.send();
      under_way.receive();
    }
  };
  const std::string name = service.name() + ", " + std::to_string(threads) + " x 4 in flight";
  return service.hosting(threads, throughput(name, counted, threads, each, send_all));
}

void many_threads(workbench& bench) {
  const unsigned threads = sender_threads();
  const post room(bench, message_items);
  const std::size_t few = bench.scaled(500);
  const std::size_t many = bench.scaled(8000);
  auto services = both_modes(bench);
  const auto own_stream = [&](unsigned lane, const chain_arrays& message) {
    bench.by_hand().round_trip(lane, message);
  };
  const auto own_block = [&](auto& kernel) {
    return one_in_flight("resident by hand", room, many,
                         [&](unsigned lane, const chain_arrays& message) { kernel->call(lane, message); });
  };
  bench.note(std::to_string(threads) + " threads");
  const auto [streams, by_hand, launched, resident, launched_deep, resident_deep] = bench.race(
      bench.rounds(5), one_in_flight("a stream a thread", room, few, own_stream),
      with_resident_kernel(bench, threads, true, own_block), one_in_flight(services[0], room, 3 * few),
      one_in_flight(services[1], room, many), several_in_flight(services[0], room, in_messages, threads, 3 * few),
      several_in_flight(services[1], room, in_messages, threads, many));
  bench.compare("default / a stream a thread", launched / streams, {at_least(1.5), at_least(3)});
  bench.compare("resident / a stream a thread", resident / streams, {at_least(12)});
  bench.compare("resident / by hand", resident / by_hand);
  bench.compare("default, 4 in flight / a stream a thread", launched_deep / streams);
  bench.compare("resident, 4 in flight / a stream a thread", resident_deep / streams, {at_least(40)});
}

void larger_messages(workbench& bench) {
  constexpr std::size_t items = 4 * KiB / sizeof(float);
  constexpr tally in_bytes{"GB/s", 3e-9 * 4 * KiB};
  const post room(bench, items);
  auto services = both_modes(bench);
  std::vector<contender> contenders;
  for (const unsigned threads : {1U, sender_threads()}) {
    for (served& service : services) {
      contenders.push_back(several_in_flight(service, room, in_bytes, threads, bench.scaled(2000)));
    }
  }
  const auto figures = race_best_loop(bench, contenders, pinned_chain(bench), items);
  for (std::size_t index = 0; index < contenders.size(); ++index) {
    bench.compare(figures[index].name + " / best loop", figures[index] / figures.back());
  }
  bench.compare("the best of those", best_of({figures.begin(), figures.end() - 1}) / figures.back(), {at_least(20)});
}

/// A message that leaves late, because those before it were slow, is charged for the wait.
contender paced(served& service, const post& room, std::size_t per_second, std::size_t count) {
  const auto turn = [=, &service, &room] {
    call(service.producer(0), room.at(0));  // Brings a resident kernel back before the clock starts.
    const auto due = [per_second, start = now_seconds()](std::size_t number) {
      return start + static_cast<double>(number) / static_cast<double>(per_second);
    };
    std::vector<double> samples(count);
    for (flights under_way(service.producer(0), room, 0); under_way.received() < count;) {
      if (under_way.has_arrival()) {
        samples[under_way.received()] = 1e6 * (now_seconds() - due(under_way.received()));
        under_way.receive();
      } else if (under_way.has_room() && under_way.sent() < count && now_seconds() >= due(under_way.sent())) {
        under_way.send();
      }
    }
    return samples;
  };
  return service.hosting(1, {service.name() + ", " + std::to_string(per_second) + " a second", "us", turn});
}

void offered_load(workbench& bench) {
  const post room(bench, message_items);
  auto services = both_modes(bench);
  std::vector<contender> contenders;
  for (served& service : services) {
    for (const std::size_t per_second : {10'000, 50'000, 100'000, 200'000, 400'000}) {
      contenders.push_back(paced(service, room, per_second, bench.scaled(per_second / 40)));
    }
  }
  const std::vector<figure> figures = bench.race_all(contenders, bench.rounds(3));
  // The resident service's come last. These are its rates from 50,000 to 200,000.
  const auto worst = std::ranges::max(std::span(figures).last(4).first(3), {}, &figure::p99);
  bench.compare("resident, the worst p99 up to 200,000 a second, us", worst.p99(), {at_most(25)});
}

/// One thread keeps many messages under way, so that they can share launches.
void one_thread_submitting(workbench& bench) {
  constexpr std::size_t under_way = 256;
  const std::size_t count = bench.scaled(100'000);
  const chain_arrays room = make_chain(bench.pageable(), under_way * message_items);
  const auto place = [&](std::size_t number) { return room.part(number % under_way * message_items, message_items); };
  served service(bench, sluice::mode::automatic);
  const auto send_all = [&](unsigned) {
    std::deque<sluice::future> sent;
    for (std::size_t number = 0, received = 0; received < count;) {
      if (number < count && sent.size() < under_way) {
        const chain_arrays message = renew(place(number++));
        sent.push_back(service.producer(0).submit({message.a, message.b, message.d}, {message.result}));
        continue;
      }
      sent.front().get();
      sent.pop_front();
      verify_chain(place(received++));
    }
  };
  const auto [ours] =
      bench.race(bench.rounds(5), service.hosting(1, throughput("sluice", in_messages, 1, count, send_all)));
  bench.compare("messages a second", ours.median(), {at_least(500'000)});
}

void beside_bulk(workbench& bench) {
  const post room(bench, message_items);
  const chain_arrays message = room.at(0);
  const chain_arrays arrays = pinned_chain(bench);
  const auto bulk = sluice::ready::fused_chain();
  const auto run_bulk = [&] { bulk.run({arrays.a, arrays.b, arrays.d}, {arrays.result}, bench.on_gpu()); };
  run_bulk();
  // Messages go one at a time for as long as one bulk run lasts.
  const auto beside = [&](contender trips) {
    trips.turn = [&, trip = std::move(trips.turn)] {
      std::vector<double> samples;
      const auto both = [&] {
        std::future<void> background = std::async(std::launch::async, run_bulk);
        do {
          samples.push_back(trip().front());
        } while (background.wait_for(std::chrono::seconds(0)) != std::future_status::ready);
        background.get();
      };
      seconds_of(both, expect_chain(arrays));
      return samples;
    };
    return trips;
  };
  auto services = both_modes(bench);
  std::vector contenders{beside(loop_round_trips(bench, 1, message))};
  for (served& service : services) {
    const auto trip = [&] { call(service.producer(0), message); };
    contenders.push_back(service.hosting(1, beside(round_trips(service.name(), 1, message, trip))));
  }
  bench.race_all(contenders, bench.rounds());
}

}  // namespace

std::vector<bench_case> message_cases() {
  return {
      {"round trip, 1 KiB an array", needs::gpu, round_trip},
      {"many threads, 1 KiB an array", needs::gpu, many_threads},
      {"4 KiB messages, each with its own result", needs::gpu, larger_messages},
      {"latency against offered load, from one thread", needs::gpu, offered_load},
      {"one thread submitting 1 KiB an array", needs::gpu, one_thread_submitting},
      {"round trip beside a bulk run", needs::gpu, beside_bulk},
  };
}

}  // namespace bench
