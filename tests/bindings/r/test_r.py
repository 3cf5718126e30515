"""What the shared table cannot say about R. Each test runs a script."""

import signal
import subprocess
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[3] / "examples"
PRELUDE = r"""
options(warn = 2)
cu <- eval.polyglot("grcuda", "CU")
ints <- function(...) cu$DeviceArray$map("int", c(...))
kernel <- function(body, space = cu) {
  space$buildkernel(paste("__global__ void k(int *a) {", body, "}"), "k", "pointer")(1, 1)
}
overrun <- function(space = cu) kernel("a[9] = 1;", space)(space$DeviceArray("int", 1))
failure <- function(code) {
  describe <- function(error) paste0(class(error)[[1]], ": ", conditionMessage(error))
  writeLines(tryCatch({ code; "nothing" }, outspan_error = describe))
}
same <- function(seen, wanted) {
  if (!identical(seen, wanted)) stop(deparse(substitute(seen)), " is ", deparse(seen))
}
"""


def finish(words):
    return subprocess.run(words, capture_output=True, text=True, timeout=120, check=False)


@pytest.fixture
def command(tmp_path):
    def write(script, *flags):
        (tmp_path / "script.R").write_text(f"{PRELUDE}{script}\n")
        return ["outspan", "Rscript", *flags, tmp_path / "script.R"]

    return write


@pytest.fixture
def lines(command):
    """What a script prints, if it ends well. `same` ends it badly."""

    def run(script, *flags):
        outcome = finish(command(script, *flags))
        assert (outcome.returncode, outcome.stderr) == (0, ""), outcome.stderr
        return outcome.stdout.splitlines()

    return run


@pytest.mark.parametrize("is_plain", [False, True])
def test_the_example_prints_1_to_100(is_plain):
    file = EXAMPLES / "grout/increment.R"
    run = finish(
        ["Rscript", "-e", f"library(outspan); source('{file}')"] if is_plain else ["outspan", "Rscript", file]
    )
    assert (run.returncode, run.stdout.split()) == (0, [str(i) for i in range(1, 101)])


def test_indices_do_what_they_do_for_a_vector(lines):
    script = """for (i in list(1, 4L, c(3, 1, 1), -1, -(2:3), c(TRUE, FALSE, FALSE, TRUE), integer())) {
      v <- 5:8
      a <- ints(v)
      same(a[i], v[i])
      a[i] <- v[i] <- 20L + seq_along(v[i])
      same(a[], v)
    }
    a[[2]] <- 0
    same(a[[2]], 0L)
    a[] <- 3
    same(as.numeric(a), rep(3, 4))
    a[] <- ints(1:4)
    same(list(length(a), dim(a), rev(a), head(a, 2), sum(a), mean(a)), list(4L, NULL, 4:1, 1:2, 10L, 2.5))
    same(sapply(a, function(x) x * 2L), 2L * 1:4)
    same(c(isTRUE(all.equal(a, ints(1:4))), isTRUE(all.equal(a, ints(4:1)))), c(TRUE, FALSE))
    huge <- cu$DeviceArray("char", 3e9)
    huge[3e9] <- 1
    same(huge[length(huge) - 1:0], 0:1)"""
    assert lines(script) == []


@pytest.mark.parametrize("order", "CF")
def test_indices_do_what_they_do_for_an_array(lines, order):
    script = f"""v <- array(1:24, 2:4)
    m <- cu$DeviceArray("int", 2, 3, 4, "{order}")
    m$copyFrom(v)
    same(list(dim(m), length(m), as.array(m), as.vector(m), m[]), list(2:4, 2L, v, 1:24, v))
    same(list(m[2, 3, 1], m[[1, 2, 3]], m[2][3][4]), list(v[2, 3, 1], v[1, 2, 3], v[2, 3, 4]))
    same(list(m[2, , ], m[, -1, 4:3]), list(v[2, , ], v[, -1, 4:3]))
    same(m[1, , 1, drop = FALSE], v[1, , 1, drop = FALSE])
    same(m[integer(), , ], v[integer(), , ])
    m[1][2][3] <- v[1, 2, 3] <- 50L
    m[[2]][[1]][[1]] <- v[2, 1, 1] <- 51L
    m[2][2, 2] <- v[2, 2, 2] <- 52L
    m[, 3, 2:4] <- v[, 3, 2:4] <- 61:66
    same(m$copyTo(array(0L, 2:4)), v)
    same(lapply(m, as.matrix), list(v[1, , ], v[2, , ]))
    same(dim(cu$DeviceArray("int", 0, 3)), c(0L, 3L))"""
    assert lines(script) == []


def test_no_element_turns_into_na_or_another_number(lines):
    script = """a <- ints(-2^31, 1)
    same(list(a[1], a[2], as.vector(a), a$copyTo(integer(2))), list(-2^31, 1L, c(-2^31, 1), c(-2^31, 1)))
    long <- cu$DeviceArray("long", 2)
    long[] <- c(2^53, -2^53)
    same(as.vector(long), c(2^53, -2^53))
    cu$buildkernel("__global__ void k(long *a) { a[0]++; a[1]--; }", "k", "pointer")(1, 1)(long)
    same(as.character(long), c("9007199254740993", "-9007199254740993"))
    failure(long[1])
    failure(long[2])
    failure(as.numeric(long))
    failure(long$copyTo(numeric(2)))
    same(cu$DeviceArray$map("float", c(NaN, Inf))[], c(NaN, Inf))"""
    refusal = "outspan_argument_error: R's numbers are exact only up to 2^53, and not at {}9007199254740993."
    assert [line.partition(" Read")[0] for line in lines(script)] == [
        refusal.format(s) for s in ["", "-", "", ""]
    ]


def test_no_vector_is_changed_in_place(lines):
    script = """a <- ints(1, 2, 3)
    v <- w <- c(p = 9, q = 9, r = 9, s = 9)
    same(a$copyTo(v), c(p = 1, q = 2, r = 3, s = 9))
    same(a$copyTo(v, 1), c(p = 1, q = 9, r = 9, s = 9))
    try(eval.polyglot("js", "x => { x[0] = 0; }")(v), silent = TRUE)
    same(unname(c(v, w)), rep(9, 8))"""
    assert lines(script) == []


def test_one_number_is_a_vector_unless_it_is_an_address(lines):
    script = """a <- ints(7)
    b <- ints(1, 2)
    a$copyFrom(5)
    same(list(a[1], a$copyTo(0)), list(5L, 5))
    a$copyFrom(b$pointer + 4)
    a$copyTo(b$pointer)
    same(b[], c(2L, 2L))"""
    assert lines(script) == []


def test_vectors_are_grids_and_maps_are_lists(lines):
    script = """a <- ints(0)
    cu$buildkernel("__global__ void k(int *a) { atomicAdd(a, 1); }", "k", "pointer")(c(2, 3), 1:2)(a)
    same(a[1], 12L)
    map <- cu$getdevices()[[1]]$properties
    same(list(map[["warpSize"]], as.list(map)$warpSize, length(map)), list(32L, 32L, length(names(map))))
    same(utils::.DollarNames(cu, "^buildk"), "buildkernel")"""
    assert lines(script) == []


def test_printing_shows_a_corner(lines):
    script = """ints(1, 2)
    cu$buildkernel
    cu$DeviceArray("long", 1, 2)
    a <- ints(1)
    a$free()
    a
    writeLines(tail(capture.output(cu$DeviceArray("float", 3e9)), 1))"""
    assert lines(script) == [
        "<Outspan DeviceArray(int[2])>",
        "[1] 1 2",
        "<Outspan Function(buildkernel)>",
        "<Outspan DeviceArray(long[1][2])>",
        "     [,1] [,2]",
        "[1,]    0    0",
        "<Outspan DeviceArray(int[1])>",
        "...",
    ]


def test_for_refuses_an_array(command):
    run = finish(command("for (x in ints(1, 2)) print(x)"))
    assert (run.returncode, run.stdout) == (1, "")
    assert "for()" in run.stderr


def test_a_file_is_evaluated(lines, tmp_path):
    (tmp_path / "sum.js").write_text("\ufeff1 +\n2")
    assert lines(f'eval.polyglot("js", path = "{tmp_path}/sum.js")') == ["[1] 3"]


NO_NA = "argument_error: A device has no NA"
MISTAKES = {
    "a[0]": "index_error: Index 0 is outside the array, which has 2 elements. Count from 1.",
    "a[c(1, 3)] <- 9": "index_error: Index 3 is outside",
    "a[-3]": "index_error: Index -3 is outside",
    "a[Inf]": "index_error: Index Inf is outside",
    "a[NA]": "index_error: An index cannot be NA",
    "a[NaN]": "index_error: An index cannot be NA",
    "a[1.5]": "index_error: Index 1.5 is not a whole number",
    "a[c(1, -1)]": "index_error: The indices are both positive and negative",
    "a[TRUE]": "index_error: A logical index has length 1",
    "a[1, 1]": "index_error: DeviceArray(int[2]) cannot take 2 indices",
    "a[[1:2]]": "index_error: [[ takes one positive number",
    "a[[-1]] <- 9": "index_error: [[ takes one positive number",
    "a[factor(2)]": "argument_error: An index cannot be of class factor",
    "a[NULL]": "argument_error: An index cannot be of class NULL",
    "m[cbind(1, 2)]": "index_error: A single index of DeviceArray(float[2][2]) chooses one row",
    "m[1] <- m[2]": "argument_error: A row of an array cannot be assigned",
    "a[1:2] <- 1:3": "argument_error: The value has length 3 and the selection 2",
    "a[1] <- NULL": "argument_error: The value has length 0 and the selection 1",
    "a[1] <- factor(7)": "argument_error: An element cannot be of class factor",
    "a[1] <- sum": "argument_error: An element of type int cannot be an object of",
    "a[1] <- NA_integer_": NO_NA,
    "a[] <- c(9L, NA)": NO_NA,
    "m[1, 1] <- NA_real_": NO_NA,
    "a$copyFrom(c(9L, NA))": NO_NA,
    "a$copyFrom(list(9, NA))": NO_NA,
    'eval.polyglot("js", NA_character_)': NO_NA,
    "a$copyFrom(factor(8:9))": "argument_error: Argument 1 of 'copyFrom' cannot be an object of",
    "a$copyTo(0)": "index_error: Cannot copy 2 elements, as the list has 1",
    "a$copyTo(letters)": "argument_error: copyTo cannot fill a character",
    "a$copyTo(1:2, 1.5)": "argument_error: Argument 2 of 'copyTo' cannot be 1.5",
    "a$copyFrom(Reduce(function(x, i) list(x), 1:40, 1))": "argument_error: A list is nested more than 32",
    "a$pointer <- 1": "argument_error: No member of DeviceArray(int[2]) can be assigned",
    "cu$nothing": "argument_error: Namespace(CU) has no member 'nothing'",
    "cu[[1]]": "argument_error: Namespace(CU) has no elements",
    'cu$DeviceArray(size = 1, "int")': "argument_error: An argument has a name",
    "unserialize(serialize(a, NULL))[1]": "argument_error: An object of Outspan's cannot be saved",
    'eval.polyglot("js")': "argument_error: eval.polyglot needs one source",
    'eval.polyglot("js", "1", context = 1)': "argument_error: `context` is not a context",
    "polyglot_context(1)": "argument_error: An option has no name",
    "polyglot_context(grcuda.NumberOfGPUs = NA)": "argument_error: An option cannot be NA",
    'as_address("8")': "argument_error: An address is one number",
}


def test_mistakes_are_named_and_change_nothing(lines):
    attempts = "\n".join(f"failure({mistake})" for mistake in MISTAKES)
    seen = lines(f'a <- ints(1, 2)\nm <- cu$DeviceArray("float", 2, 2)\n{attempts}\nsame(a[], 1:2)')
    for line, (mistake, start) in zip(seen, MISTAKES.items(), strict=True):
        assert line.startswith(f"outspan_{start}"), mistake


def test_a_context_has_options_of_its_own(lines):
    script = """own <- polyglot_context(grcuda.ExecutionPolicy = "async", grcuda.InputPrefetch = TRUE)
    policy <- function(...) eval.polyglot("grcuda", "getoptions()", ...)$grcuda.ExecutionPolicy
    writeLines(c(policy(context = own), policy()))
    close(own)
    close(own)
    failure(policy(context = own))"""
    closed = "outspan_argument_error: The context is closed. Open another."
    assert lines(script, "--grcuda.ExecutionPolicy=sync") == ["async", "sync", closed]


def test_a_lost_worker_and_a_full_device_have_their_classes(command):
    with subprocess.Popen(["outspan", "worker", "0"], stdout=subprocess.PIPE, text=True) as worker:
        script = f"""space <- function(...) eval.polyglot("controller", "CU", context = polyglot_context(...))
        use <- function(cu, a = cu$DeviceArray("int", 2^22)) {{ kernel("a[a[0]] = 1;", cu)(a); a[1] }}
        failure(use(space(outspan.device_memory = 2^20)))
        remote <- space(controller.WorkersNetInfo = "{worker.stdout.readline().split()[-1]}")
        invisible(tools::pskill({worker.pid}, tools::SIGKILL))
        failure(use(remote))"""
        try:
            seen = [line.partition(": ")[0] for line in finish(command(script)).stdout.splitlines()]
        finally:
            worker.kill()
    assert (seen[0], seen[-1]) == ("outspan_capacity_error", "outspan_worker_error")


@pytest.mark.parametrize(
    "script",
    [
        "overrun()",
        "overrun(); quit()",
        'overrun(eval.polyglot("grcuda", "CU", context = polyglot_context())); gc()',
    ],
)
def test_an_unseen_failure_is_printed_at_exit(command, script):
    run = finish(command(script))
    assert run.returncode == 1
    assert run.stderr.startswith("outspan_kernel_error: Launch")


def test_a_failure_that_was_seen_leaves_the_exit_alone(lines):
    assert lines("overrun(); failure(cu$cudaDeviceSynchronize())")[0].startswith("outspan_kernel_error")


@pytest.mark.parametrize("wait", ["a[1]", 'eval.polyglot("js", "while (true) {}")'])
def test_an_interrupt_ends_a_wait(command, wait):
    script = f"""a <- ints(0)
    kernel("while (*(volatile int *)a == 0) {{}} *a = 2;")(a)
    tryCatch({{ writeLines("waiting"); flush(stdout()); {wait} }},
             interrupt = function(i) writeLines("ended"))"""
    with subprocess.Popen(command(script), stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout.readline() == "waiting\n"
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=60)[0] == "ended\n"
        finally:
            process.kill()


def test_the_collector_feels_the_weight_of_arrays(lines):
    script = """freed <- 0
    for (i in 1:10) reg.finalizer(cu$DeviceArray("char", 2^28), function(a) freed <<- freed + 1)
    freed >= 6"""
    assert lines(script) == ["[1] TRUE"]


def test_calls_survive_frequent_collections(lines):
    script = """m <- cu$DeviceArray("long", 1, 2)
    work <- function() { m[1][2] <- 3; list(as.character(m), m$copyTo(1:2), cu$getdevices()[[1]]$id) }
    invisible(compiler::enableJIT(0))
    warm <- work()
    invisible(gctorture2(20))
    seen <- work()
    invisible(gctorture2(0))
    same(seen, list(c("0", "3"), c(0, 3), 0L))"""
    assert lines(script) == []
