"""What the shared table cannot say about Ruby. Each test runs a script."""

import signal
import subprocess
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[3] / "examples"
PRELUDE = """
$stdout.sync = true
def cu = Polyglot.eval('grcuda', 'CU')
def ints(*values) = cu[:DeviceArray].map('int', values)
def kernel(body, space = cu)
  space.buildkernel("__global__ void k(int *a) { #{body} }", 'k', 'pointer').(1, 1)
end
def overrun(space = cu) = kernel('a[9] = 1;', space).(space.DeviceArray('int', 1))
def endless = ints(0).tap { |a| kernel('while (*(volatile int *)a == 0) {} *a = 2;').(a) }
def failure
  yield
  'nothing'
rescue Outspan::Error => e
  "#{e.class}: #{e.message}"
end
"""


def command(script, *flags):
    return ["outspan", "ruby", *flags, "-w", "-e", PRELUDE + script]


def finish(words):
    return subprocess.run(words, capture_output=True, text=True, timeout=120, check=False)


def lines(script, *flags):
    run = finish(command(script, *flags))
    assert (run.returncode, run.stderr) == (0, ""), run.stderr
    return run.stdout.splitlines()


@pytest.mark.parametrize("start", [["outspan", "ruby"], ["ruby", "-routspan/polyglot"]], ids=" ".join)
def test_the_example_prints_1_to_100(start):
    run = finish([*start, EXAMPLES / "grout/increment.rb"])
    assert (run.returncode, run.stdout.split()) == (0, [str(i) for i in range(1, 101)])


def test_an_array_is_like_one_of_rubys():
    script = """a = ints(5, 6, 7, 8)
    a[-2] = 9
    p a, a.size, a.length, a[-1], a.first, a.last, a.sum, a.map(&:succ), a.each.size, a.each.next
    puts a"""
    shown = ["#<Outspan DeviceArray(int[4])>", "4", "4", "8", "5", "8", "28", "[6, 7, 10, 9]", "4", "5"]
    assert lines(script) == [*shown, "5", "6", "9", "8"]


def test_every_range_gives_what_it_does_for_an_array():
    script = """a = ints(5, 6, 7)
    bounds = [nil, *-5..5]
    ranges = bounds.product(bounds, [true, false]).map { |parts| Range.new(*parts) }
    p ranges.size, ranges.reject { |range| a.to_a[range] == begin a[range]; rescue IndexError; nil end }"""
    assert lines(script) == ["288", "[]"]


def test_rows_are_live_and_keep_their_array():
    script = """row = cu.DeviceArray('float', 2, 3).tap { |m| m[-1][-1] = 1.5; p m.map(&:to_a) }[1]
    GC.start
    p row.to_a"""
    assert lines(script) == ["[[0.0, 0.0, 0.0], [0.0, 0.0, 1.5]]", "[0.0, 0.0, 1.5]"]


def test_integers_keep_all_64_bits():
    script = """a = cu.DeviceArray('long', 1)
    [2**63 - 1, -2**63, 2**62, -2**62 - 1].each { |n| a[0] = n; p a[0] == n }
    [2**63, -2**63 - 1, 2**64, -2**64].each { |n| p failure { a[0] = n }.include?('long cannot be') }"""
    assert lines(script) == ["true"] * 8


def test_copies_to_and_from_an_array_of_rubys():
    script = """a = ints(1, 2, 3)
    list = [0, 0, 0, 9]
    p a.copyTo(list, 2).equal?(list), list, a[:copyTo].([]), a.copyFrom([7], 1).equal?(a), a.to_a
    begin; a.copyTo([0].freeze); rescue FrozenError; p :frozen; end"""
    assert lines(script) == ["true", "[1, 2, 0, 9]", "[1, 2, 3]", "true", "[7, 2, 3]", ":frozen"]


def test_members_and_maps():
    script = """device = cu.getdevices.first
    p device.id, device.isCurrent, device[:isCurrent], cu.respond_to?(:buildkernel), cu.respond_to?(:nothing)
    p cu.methods.include?(:getdevice), [1, 2].map(&cu.DeviceArray('int')).map(&:size)
    map = device.properties
    p map['warpSize'], map.warpSize, map.to_h.fetch('warpSize')
    p map.include?(:warpSize), map.size == map.count"""
    members = ["0", "true", "#<Outspan Function(isCurrent)>", "true", "false", "true", "[1, 2]"]
    assert lines(script) == [*members, "32", "32", "32", "true", "true"]


def test_texts_arrive_as_utf8():
    script = r"""require 'pathname'
    same = Polyglot.eval('js', 'x => x')
    p same.("\u00e9".encode('ISO-8859-1')) == "\u00e9", same.(:a), same.(Pathname('b/c'))"""
    assert lines(script) == ["true", '"a"', '"b/c"']


def test_a_file_is_evaluated(tmp_path):
    (tmp_path / "sum.js").write_text("\ufeff1 + 2")
    assert lines(f"p Polyglot.eval_file('js', '{tmp_path}/sum.js')") == ["3"]


MISTAKES = {
    "ints(1)[-2]": "IndexError: Index -2 is outside",
    "ints(1)[2**64]": "IndexError: The index is outside any array",
    "ints(1)[0.5]": "ArgumentError: An index cannot be of class Float",
    "ints(1)[0.5..1]": "ArgumentError: A range cannot have the bound 0.5",
    "ints(1)[0..0] = 1": "ArgumentError: The index is not an Integer",
    "ints(1)[0] = nil": "ArgumentError: An element of type int cannot be null",
    "ints(1)[0] = Object.new": "ArgumentError: An element of type int cannot be an object of",
    "ints(1).copyFrom([].tap { |a| a << a << a })": "ArgumentError: A list is nested more than 32 deep",
    "ints(1).call": "ArgumentError: A DeviceArray cannot be called",
    "cu.nothing(1)": "MemberError: Namespace(CU) has no member 'nothing'",
    "cu[1]": "ArgumentError: That is not the name of a member",
    'cu["CU\\0"]': "ArgumentError: That is not the name of a member",
    "Polyglot.eval(nil, 'CU')": "ArgumentError: Argument 1 of 'eval' cannot be null",
    "Outspan::Context.new(1)": "ArgumentError: The options cannot be of class Integer",
    "Outspan::Context.new('grcuda.Nothing' => 1)": "ArgumentError: ",
}


def test_mistakes_are_named():
    seen = lines("\n".join(f"puts failure {{ {mistake} }}.lines.first" for mistake in MISTAKES))
    for line, (mistake, start) in zip(seen, MISTAKES.items(), strict=True):
        assert line.startswith(f"Outspan::{start}"), mistake


def test_rubys_own_classes_rescue_errors():
    script = """[-> { ints(1)[1] }, -> { cu.DeviceArray }, -> { cu.nothing }].each do |mistake|
      mistake.()
    rescue IndexError, ArgumentError, NoMethodError => e
      p e.class.superclass
    end"""
    assert lines(script) == ["IndexError", "ArgumentError", "NoMethodError"]


def test_a_context_has_options_of_its_own():
    script = """def policy(languages) = languages.eval('grcuda', 'getoptions()')['grcuda.ExecutionPolicy']
    context = Outspan::Context.open('grcuda.ExecutionPolicy' => :async) { |own| puts policy(own); own }
    puts policy(Polyglot), context.closed?, failure { policy(context) }"""
    closed = "Outspan::ArgumentError: The context is closed. Open another."
    assert lines(script, "--grcuda.ExecutionPolicy=sync") == ["async", "sync", "true", closed]


def test_a_lost_worker_and_a_full_device_have_their_classes():
    script = """def space(options) = Outspan::Context.new(options).eval('controller', 'CU')
    small = space('outspan.device_memory' => '1MiB')
    def use(space) = space.DeviceArray('int', 2**22).tap { |a| kernel('a[a[0]] = 1;', space).(a) }[0]
    puts failure { use(small) }
    worker = IO.popen(%w[outspan worker 0])
    remote = space('controller.WorkersNetInfo' => [worker.gets.split.last])
    Process.kill(:KILL, worker.pid)
    worker.close
    puts failure { use(remote) }"""
    seen = [line.partition(": ")[0] for line in finish(command(script)).stdout.splitlines()]
    assert (seen[0], seen[-1]) == ("Outspan::CapacityError", "Outspan::WorkerError")


@pytest.mark.parametrize(
    ("script", "status"),
    [
        ("overrun", 1),
        ("overrun; exit", 1),
        ("overrun; exit 3", 3),
        ("overrun(Outspan::Context.new.eval('grcuda', 'CU')); GC.start", 1),
    ],
)
def test_an_unseen_failure_is_printed_at_exit(script, status):
    run = finish(command(script))
    assert run.returncode == status
    assert run.stderr.startswith("Outspan::KernelError: Launch")


def test_a_failure_that_was_seen_leaves_the_exit_alone():
    assert lines("overrun; p failure { cu.cudaDeviceSynchronize }[/\\w+Error/]") == ['"KernelError"']


def test_an_exit_handler_from_before_the_require_can_launch():
    run = finish(["ruby", "-e", PRELUDE + "at_exit { overrun }; require 'outspan/polyglot'; cu"])
    assert run.returncode == 1
    assert run.stderr.startswith("Outspan::KernelError: Launch")


@pytest.mark.parametrize("wait", ["a[0]", "Polyglot.eval('js', 'while (true) {}')"])
def test_other_threads_run_during_a_wait_and_ctrl_c_ends_it(wait):
    script = f"""a = endless
    Thread.new {{ Thread.pass until Thread.main.stop?; puts 'waiting' }}
    begin; {wait}; rescue Interrupt; puts 'interrupted'; end"""
    with subprocess.Popen(command(script), stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout.readline() == "waiting\n"
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=60)[0] == "interrupted\n"
        finally:
            process.kill()


def test_a_signal_handler_runs_without_ending_the_call():
    script = """flags = ints(0, 0)
    trap(:USR1) { flags[1] = 7 }
    Thread.new { Thread.pass while flags[0].zero?; Process.kill(:USR1, $$) }
    p Polyglot.eval('js', 'a => { a[0]++; while (a[1] == 0) {} return a[0] + a[1]; }').(flags)"""
    assert lines(script) == ["8"]


def test_killing_a_thread_ends_its_wait():
    script = """flag = ints(0)
    spin = Polyglot.eval('js', 'a => { a[0] = 1; while (true) {} }')
    thread = Thread.new { spin.(flag) }
    Thread.pass while flag[0].zero?
    thread.kill.join
    p Polyglot.eval('js', '1 + 1')"""
    assert lines(script) == ["2"]


def test_the_collector_feels_the_weight_of_arrays():
    script = """def living = ObjectSpace.each_object(Outspan::DeviceArray).count
    p Array.new(100) { cu.DeviceArray('char', 2**28); living }.max < 20"""
    assert lines(script) == ["true"]


def test_calls_survive_a_collection_at_every_allocation():
    script = """space = cu
    GC.stress = true
    p space[:DeviceArray].map(:int, [[1, 2], space[:DeviceArray].map('int', [3])]).copyTo([])
    GC.stress = false"""
    assert lines(script) == ["[1, 2, 3]"]
