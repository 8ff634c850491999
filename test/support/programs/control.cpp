// The generator's loops and branches. A carry is tame on entry and after every step, and exact
// unless the program is smooth, so what holds for the first step holds for all.
#include "support/programs/generator.h"

namespace top::test {
namespace {

using ir::Val;
using ir::Values;

Values valuesOf(llvm::ArrayRef<Item> items) { return {items.begin(), items.end()}; }

} // namespace

void Generator::nested(llvm::ArrayRef<Item> arguments, llvm::function_ref<void()> end) {
  const size_t outer = pool_.size();
  ++depth_;
  llvm::append_range(pool_, llvm::reverse(arguments));
  for (int64_t steps = integer(0, (options_.steps + 2) / 3); steps > 0; --steps) step();
  end();
  --depth_;
  pool_.resize(outer);
}

Range Generator::carryRange(DType dtype) const {
  if (!is_inexact(dtype)) return {dtype == bool_ ? 1 : unbounded};
  return {tameBound, options_.smooth ? epsilon(dtype) : 0};
}

Item Generator::asCarry(const Item& item) { return is_inexact(item.dtype()) ? tame(item) : item; }

std::vector<Item> Generator::carriesFrom(mlir::ValueRange values) {
  std::vector<Item> items;
  for (const mlir::Value value : values)
    items.push_back({b_(value), carryRange(b_(value).dtype())});
  return items;
}

std::vector<Item> Generator::firstCarries() {
  std::vector<Item> carries;
  for (int count = oneOf({1, 1, 2, 2, 3}); count > 0; --count) {
    if (!carries.empty() && chance(0.5))
      carries.push_back(asCarry(obtain(carries[0].dtype(), carries[0].shape(), !options_.smooth)));
    else
      carries.push_back(
          asCarry(pick([&](const Item& x) { return options_.smooth || x.range.exact(); })));
  }
  return carries;
}

Values Generator::nextCarries(llvm::ArrayRef<Item> carries) {
  const bool exact = !options_.smooth;
  Values next;
  for (const Item& carry : carries) {
    const DType dtype = carry.dtype();
    const int64_t choice = integer(0, 9);
    if (choice == 0) {
      next.push_back(carry);
    } else if (choice <= 2 && carry.rank() > 0) {
      next.push_back(updated(carry, exact));
    } else if (choice == 3 && carry.rank() > 0) {
      // Wrong if the body overwrites the carry while it still reads it.
      next.push_back(b_.reverse(carry, integer(0, carry.rank() - 1)));
    } else {
      // The latest value, where it can be had in this type, so that the body's steps count.
      std::optional<Item> latest = pool_.back();
      latest = exact && !latest->range.exact() ? std::nullopt : resized(*latest, carry.shape());
      Item value = latest && (latest->range.exact() || dtype == f64) && chance(0.7)
                       ? converted(*latest, dtype)
                       : obtain(dtype, carry.shape(), exact);
      value = moderate(value);
      if (choice <= 7)
        value = {dtype == bool_ ? carry ^ value : carry + value,
                 plus(carry.range, value.range, dtype)};
      next.push_back(asCarry(value));
    }
  }
  for (size_t i = 1; i < next.size(); ++i)
    if (next[i].getType() == next[0].getType() && chance(0.5)) std::swap(next[i], next[0]);
  return next;
}

void Generator::scan() {
  const std::vector<Item> inits = firstCarries();
  const int64_t most = depth_ > 0 || large_ ? 3 : 9;
  Dim length = randomSize(most);
  std::vector<Item> xs;
  const auto isShort = [&](const Item& x) {
    return x.rank() > 0 && actual(x.shape()[0]) <= 2 * most;
  };
  if (const auto found = find(isShort); found && chance(0.6)) {
    xs.push_back(*found);
    length = found->shape()[0];
  }
  if (chance(0.3)) xs.push_back({b_.iota(i32, length, 0), {unbounded}});
  if (chance(0.4)) {
    Shape shape = inits[0].shape().vec();
    shape.insert(shape.begin(), length);
    xs.push_back(obtain(inits[0].dtype(), shape));
  }

  llvm::SmallVector<Range> ranges;
  for (const Item& init : inits) ranges.push_back(carryRange(init.dtype()));
  const Values results =
      b_.scan(valuesOf(inits), valuesOf(xs), length, chance(0.3), [&](mlir::ValueRange args) {
        const std::vector<Item> carries = carriesFrom(args.take_front(inits.size()));
        std::vector<Item> arguments = carries;
        for (const auto [slice, x] : llvm::zip_equal(args.drop_front(inits.size()), xs))
          arguments.insert(arguments.begin() + integer(0, std::ssize(arguments)),
                           {b_(slice), x.range});
        Values yielded;
        nested(arguments, [&] {
          yielded = nextCarries(carries);
          for (int count = oneOf({0, 1, 1, 2}); count > 0; --count) {
            const Item y = chance(0.2) ? Item{b_(yielded[0]), ranges[0]} : pick();
            yielded.push_back(y);
            ranges.push_back(y.range);
          }
        });
        return yielded;
      });
  for (const auto [result, range] : llvm::zip_equal(results, ranges)) offer(result, range);
}

void Generator::whileLoop() {
  Values inits = valuesOf(firstCarries());
  const Val trips = indices(i32, {}, 3);
  inits.push_back(apply(ir::Elementwise::min, trips, trips.like(4)));
  const Values results = b_.whileLoop(
      inits, [&](mlir::ValueRange args) { return Values{b_(args.back()) > 0}; },
      [&](mlir::ValueRange args) {
        const std::vector<Item> all = carriesFrom(args);
        Values next;
        nested(all, [&] { next = nextCarries(llvm::ArrayRef(all).drop_back()); });
        next.push_back(all.back() - 1);
        return next;
      });
  const std::vector<Item> finals = carriesFrom(results);
  for (const Item& result : llvm::reverse(finals)) offer(result, result.range);
}

void Generator::cond() {
  const bool twoWay = chance(0.6);
  const size_t branchCount = twoWay ? 2 : integer(1, 3);
  const Val index = twoWay ? obtain(bool_, {}) : indices(i32, {}, 2);
  // The first branch decides the types.
  std::vector<ir::ArrayType> types;
  std::vector<Range> ranges;
  const Values results = b_.cond(index, branchCount, [&](size_t branch) {
    Values yielded;
    nested({}, [&] {
      for (int count = branch == 0 ? oneOf({1, 1, 2, 3}) : 0; count > 0; --count) {
        const Item item = pick();
        types.push_back(item.type());
        ranges.push_back(item.range);
        yielded.push_back(item);
      }
      for (size_t i = yielded.size(); i < types.size(); ++i) {
        const Item item = obtain(types[i].getDtype(), types[i].getShape());
        ranges[i] = either(ranges[i], item.range);
        yielded.push_back(item);
      }
    });
    return yielded;
  });
  for (const auto [result, range] : llvm::zip_equal(results, ranges)) offer(result, range);
}

} // namespace top::test
