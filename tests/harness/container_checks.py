"""What must hold for containers on every kernel and cgroup layout. Each check takes a Node."""

from . import MAIN, scratch_dir
from .container import labels_within, make_image, script, tenant
from .faults import require_invariant

RATE = ("-F", 997)


def record_on(node, *args):
    """An emulated CPU that is short of time does little but take samples at the usual rate."""
    return node.record(*(("-F", 97) if node.guest else RATE), *args)


def twin_of_a_host_file(node, **options):
    """A container whose program lies where the host has one that differs only in a name."""
    decoy = tenant("decoy")
    image = make_image(tenant("inner"), decoy)
    return node.container(image=image, path=decoy, **options)


def program_samples(stacks):
    """Those that a tenant took in user mode, whatever their frames are called."""
    return stacks.thread("tenant").where(lambda stack: not stack.kernel)


def is_whole_and_named(stack):
    return stack.whole and not any(frame.startswith("[tenant+") for frame in stack.frames)


def check_stacks(node, **options):
    container = twin_of_a_host_file(node, **options)
    stacks = record_on(node, *node.target, "--", *container.command(500)).stacks
    stacks.assert_never_named("decoy")
    stacks.assert_true_stack(*MAIN, "inner")
    # Samples that lost their names would not be within the function at all.
    samples = program_samples(stacks)
    assert samples.share(is_whole_and_named) >= 0.99, samples


def record_brief_containers(node, root, count=60):
    """Containers whose one process lives 3 ms. `pytest -rP` shows the figures."""
    twin = twin_of_a_host_file(node)
    containers = [
        node.container(f"job{n}", image=twin.image, path=twin.path, root=root) for n in range(count)
    ]
    command = script(*(container.command(3) for container in containers))
    path = scratch_dir() / "out.bdr"
    stacks = node.record(*node.target, "-F", 4999, "-o", path, "--", *command).stacks
    samples, labels = program_samples(stacks), labels_within(path, "inner")
    named = samples.share(is_whole_and_named)
    labelled = sum(labels[container.labels] for container in containers) / labels.total()
    print(f"{samples.total} samples: {named:.2%} whole and named, {labelled:.2%} labelled")
    stacks.assert_never_named("decoy")
    assert samples.total > 8 * count
    assert labelled >= 0.99
    return samples


def check_labels(node):
    containers = {
        "in_docker": node.container("blog", hot="in_docker"),
        "in_pod": node.container("api", hot="in_pod", engine="containerd", pod="shop/cart"),
        "in_other_pod": node.container("api", hot="in_other_pod", engine="kubelet", pod="dev/cart"),
        "in_podman": node.container(
            "wiki", hot="in_podman", engine="podman", namespaces=("cgroup", "user")
        ),
    }
    path = scratch_dir() / "out.bdr"
    commands = [container.command(150) for container in containers.values()]
    record_on(node, *node.target, "-o", path, "--", *script(*commands))
    for function, container in containers.items():
        labels = set(labels_within(path, function))
        require_invariant(labels <= {container.labels}, labels)
        assert labels


def check_selection_of_later_containers(node):
    name = node.unique("web")
    chosen, other = node.container(name, hot="chosen"), node.container(hot="other")
    command = script(other.command(150), chosen.command(500))
    run = record_on(node, "--container", name + "*", *node.options, "--", *command)
    require_invariant("other" not in run.stacks.names(), run.stacks)
    run.stacks.assert_true_stack(*MAIN, "chosen")


def check_plain_crun(node, **options):
    container = node.container("batch", engine="crun", **options)
    path = scratch_dir() / "out.bdr"
    record_on(node, *node.options, "-o", path, "--", *container.command(500))
    assert set(labels_within(path, "work")) == {container.labels}
