/* What cgroup paths say about containers, and which containers a pattern selects. */
#include <stdio.h>

#include "base/util.h"
#include "container/path.h"
#include "support/test.h"

#define ID "5ca1ab1e7e57c0de5ca1ab1e7e57c0de5ca1ab1e7e57c0de5ca1ab1e7e57c0de"
#define NODE "0ddba11f00d0ddba11f00d0ddba11f00d0ddba11f00d0ddba11f00d0ddba11f0"
#define UID "9a8b7c6d-1e2f-4a3b-8c4d-5e6f7a8b9c0d"
#define UID_ "9a8b7c6d_1e2f_4a3b_8c4d_5e6f7a8b9c0d"
#define HASH "c0ffee00c0ffee11c0ffee22c0ffee33"
#define BURSTABLE "/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod" UID_ ".slice"
#define STEP "zq81mm0x7rkd3v5hh2n9c4tby"

static const struct example {
	const char *path, *id, *name, *pod_uid;
} examples[] = {
	{"/docker/" ID, ID, "", ""},
	{"/system.slice/docker-" ID ".scope", ID, "", ""},
	{"/system.slice/docker-" ID ".scope/init.scope", ID, "", ""},
	{"/ci-runner/" ID, ID, "", ""},
	{"/docker/buildkit/" STEP, STEP, "", ""},
	{"/system.slice/nerdctl-" ID ".scope", ID, "", ""},
	{"/kubepods/besteffort/pod" UID "/" ID, ID, "", UID},
	{"/kubepods/pod" UID "/" ID, ID, "", UID},
	{"/kubepods/pod" UID "/crio-" ID, ID, "", UID},
	{"/kubepods/pod" UID, "", "", UID},
	{"/kubepods/burstable/pod" HASH "/" ID, ID, "", HASH},
	{"/kubepods.slice/kubepods-pod" HASH ".slice/crio-" ID ".scope", ID, "", HASH},
	{BURSTABLE "/cri-containerd-" ID ".scope", ID, "", UID},
	{"/kubepods.slice/kubepods-pod" UID_ ".slice/cri-containerd-" ID ".scope", ID, "", UID},
	{"/system.slice/containerd.service/kubepods-besteffort-pod" UID_
	 ".slice:cri-containerd:" ID,
	 ID, "", UID},
	{BURSTABLE "/docker-" ID ".scope", ID, "", UID},
	{BURSTABLE "/crio-" ID ".scope", ID, "", UID},
	{BURSTABLE "/crio-" ID ".scope/container", ID, "", UID},
	{BURSTABLE "/crio-conmon-" ID ".scope", "", "", UID},
	{"/kubelet.slice/kubelet-kubepods.slice/kubelet-kubepods-burstable.slice/"
	 "kubelet-kubepods-burstable-pod" UID_ ".slice/cri-containerd-" ID ".scope",
	 ID, "", UID},
	{"/system.slice/docker-" NODE ".scope/kubelet/kubepods/pod" UID "/" ID, ID, "", UID},
	{"/system.slice/docker-" NODE ".scope/kubelet/kubepods/pod" UID, "", "", UID},
	{"/system.slice/docker-" NODE ".scope/system.slice/kubelet.service", NODE, "", ""},
	{"/kubepods/pod" UID "/" NODE "/docker/" ID, ID, "", UID},
	{"/machine.slice/libpod-" ID ".scope", ID, "", ""},
	{"/machine.slice/libpod-" ID ".scope/container", ID, "", ""},
	{"/user.slice/user-1234.slice/user@1234.service/user.slice/libpod-" ID ".scope/container",
	 ID, "", ""},
	{"/libpod_parent/libpod-" ID, ID, "", ""},
	{"/lxc.payload.mail/system.slice/postfix.service", "mail", "mail", ""},
	{"/lxc.payload/mail/init.scope", "mail", "mail", ""},
	{"/lxc/mail", "mail", "mail", ""},
	{"/lxc.payload.mail/docker/" ID, ID, "", ""},
	{"/machine.slice/systemd-nspawn@mail.service/payload/init.scope", "mail", "mail", ""},
	{"/machine.slice/machine-mail.scope/payload", "mail", "mail", ""},
	{"/machine.slice/machine-old\\x2dmail.scope/payload", "old-mail", "old-mail", ""},
	{"/machine.slice/mail.scope/payload", "mail", "mail", ""},
	{"/lxc/\x1b[2J\xff", "\\x1b[2J\\xff", "\\x1b[2J\\xff", ""},
};

static const char *const outside[] = {
	"",
	"/",
	"/k3s",
	"/default/mail",
	"/docker",
	"/docker/buildkit",
	"/docker/" ID "0",
	"/docker/" HASH,
	"/system.slice/containerd.service",
	"/system.slice/" ID ".service",
	"/user.slice/user-1234.slice/user@1234.service/app.slice/vte-spawn-" UID ".scope",
	"/../../user.slice/session-9.scope",
	"/pod" UID,
	"/kubepods/burstable",
	"/kubepods/pod" UID "0",
	"/machine.slice/libpod-conmon-" ID ".scope",
	"/machine.slice/machine-libpod_pod_" ID ".slice",
	"/libpod_parent/conmon",
	"/lxc",
	"/lxc.monitor.mail",
	"/lxc.monitor/mail",
	"/machine.slice/systemd-nspawn@mail.service/supervisor",
	"/machine.slice/machine-qemu\\x2d1\\x2dguest.scope/libvirt/vcpu0",
};

TEST(each_runtimes_paths_give_their_ids)
{
	for (const struct example *it = examples; it < examples + ARRAY_SIZE(examples); it++) {
		struct container_labels labels;

		if (!container_labels_from_path(it->path, &labels) ||
		    strcmp(labels.id, it->id) != 0 || strcmp(labels.name, it->name) != 0 ||
		    strcmp(labels.pod_uid, it->pod_uid) != 0)
			fail_msg("%s gave '%s', '%s', '%s'", it->path, labels.id, labels.name,
				 labels.pod_uid);
	}
}

TEST(monitors_and_services_are_no_containers)
{
	static const struct container_labels empty;

	for (size_t i = 0; i < ARRAY_SIZE(outside); i++) {
		struct container_labels labels;

		if (container_labels_from_path(outside[i], &labels))
			fail_msg("%s gave '%s', '%s'", outside[i], labels.id, labels.pod_uid);
		assert_memory_equal(&labels, &empty, sizeof(empty));
	}
}

TEST(a_damaged_path_never_gives_an_id_that_it_does_not_hold)
{
	uint64_t seed = 1;

	for (int round = 0; round < 20000; round++) {
		struct container_labels labels;
		char path[2048];
		size_t length = snprintf(path, sizeof(path), "%s%.*d%s",
					 examples[random_below(&seed, ARRAY_SIZE(examples))].path,
					 (int)random_below(&seed, 2) * 600, 0,
					 outside[random_below(&seed, ARRAY_SIZE(outside))]);

		for (uint64_t changes = random_below(&seed, 4); changes; changes--)
			path[random_below(&seed, length)] = (char)random_below(&seed, 256);
		container_labels_from_path(path, &labels);
		if (!labels.name[0])
			assert_non_null(strstr(path, labels.id));
		assert_null(strpbrk(labels.name, "\n\x1b"));
	}
}

TEST(only_a_users_service_manager_is_delegated)
{
	assert_int_equal(cgroup_path_delegate("/user.slice/user-7.slice/user@7.service/a"), 7);
	assert_int_equal(cgroup_path_delegate("/user@7.service/user@0.service/user@8.service"), 7);
	assert_int_equal(cgroup_path_delegate("/user.slice/user-7.slice/session-2.scope"), 0);
	assert_int_equal(cgroup_path_delegate("/user.slice/user-0.slice/user@0.service"), 0);
}

TEST(containers_match_by_id_prefix_name_or_glob)
{
	assert_true(container_matches(ID, ID, "shop"));
	assert_true(container_matches("5ca", ID, ""));
	assert_true(container_matches("shop", ID, "shop"));
	assert_true(container_matches("s*p", ID, "shop"));
	assert_true(container_matches("*", ID, ""));
	assert_true(container_matches("a[1]", ID, "a[1]"));
	assert_false(container_matches("sho", ID, "shop"));
	assert_false(container_matches("5c", ID, "shop"));
	assert_false(container_matches("5*", ID, "shop"));
	assert_false(container_matches("mail", "mail2", "mail2"));
	assert_false(container_matches("", ID, ""));
	assert_false(container_matches("*", "", ""));
}

TEST(pods_match_with_or_without_their_namespace)
{
	assert_true(pod_matches("cart-1", "shop", "cart-1"));
	assert_true(pod_matches("shop/cart-*", "shop", "cart-1"));
	assert_true(pod_matches("*/cart-1", "shop", "cart-1"));
	assert_false(pod_matches("shop*", "shop", "cart-1"));
	assert_false(pod_matches("test/cart-1", "shop", "cart-1"));
	assert_false(pod_matches("*/*", "", ""));
	assert_false(pod_matches("*", "", ""));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_runtimes_paths_give_their_ids),
		cmocka_unit_test(monitors_and_services_are_no_containers),
		cmocka_unit_test(a_damaged_path_never_gives_an_id_that_it_does_not_hold),
		cmocka_unit_test(only_a_users_service_manager_is_delegated),
		cmocka_unit_test(containers_match_by_id_prefix_name_or_glob),
		cmocka_unit_test(pods_match_with_or_without_their_namespace),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
