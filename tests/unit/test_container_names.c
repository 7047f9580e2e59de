/* Names from each runtime's files, laid out under a scratch host root. */
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/util.h"
#include "container/names.h"
#include "support/test.h"

#define ID "feedface0b5e55edfeedface0b5e55edfeedface0b5e55edfeedface0b5e55ed"
#define UID "31415926-5358-4979-8323-846264338327"
#define IN_POD "/kubepods/pod" UID "/" ID
#define DOCKER_CONFIG "/var/lib/docker/containers/" ID "/config.v2.json"
#define TASKS "containerd/io.containerd.runtime.v2.task"
#define PODMAN_LIST "[{'id':'other'},{'id':'" ID "','names':['blog','alias']}]"

static char root[PATH_MAX];
static struct container_names *names;
static struct container_labels labels;

static int set_up(void **state __attribute__((unused)))
{
	snprintf(root, sizeof(root), "%s/backdraft-host-XXXXXX", getenv("TMPDIR") ?: "/tmp");
	names = mkdtemp(root) ? container_names_create(root) : NULL;
	return !names;
}

static int remove_entry(const char *path, const struct stat *status __attribute__((unused)),
			int type __attribute__((unused)), struct FTW *place __attribute__((unused)))
{
	return remove(path);
}

static int tear_down(void **state __attribute__((unused)))
{
	container_names_destroy(names);
	return nftw(root, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

/* Where `path` really is. Its directories are made. */
static const char *place(const char *path)
{
	static char full[PATH_MAX];

	snprintf(full, sizeof(full), "%s%s", root, path);
	for (char *slash = full + strlen(root); (slash = strchr(slash + 1, '/')); *slash = '/') {
		*slash = '\0';
		mkdir(full, 0755);
	}
	return full;
}

/* Single quotes in `text` stand for double ones. */
static void put(const char *path, const char *text)
{
	AUTO_CLOSE int fd = open(place(path), O_WRONLY | O_CREAT | O_TRUNC, 0644);
	AUTO_FREE char *content = strdup(text);

	for (char *quote = content; (quote = strchr(quote, '\''));)
		*quote = '"';
	assert_int_equal(write_all(fd, content, strlen(text)), 0);
}

static void expect(const char *cgroup, const char *name, const char *pod_namespace, const char *pod)
{
	assert_true(container_names_find(names, cgroup, &labels));
	assert_string_equal(labels.name, name);
	assert_string_equal(labels.pod_namespace, pod_namespace);
	assert_string_equal(labels.pod, pod);
}

static void expect_no_name_yet(const char *cgroup)
{
	assert_false(container_names_find(names, cgroup, &labels));
	assert_string_equal(labels.name, "");
}

/* For files that are each the only source on their host. */
static void expect_from(const char *path, const char *text, const char *cgroup, const char *name,
			const char *pod_namespace, const char *pod)
{
	expect_no_name_yet(cgroup);
	assert_string_equal(labels.id, ID);
	put(path, text);
	expect(cgroup, name, pod_namespace, pod);
	assert_int_equal(tear_down(NULL) || set_up(NULL), 0);
}

TEST(docker_gives_the_image)
{
	put(DOCKER_CONFIG, "{'Name':'/blog','Image':'sha256:1','Config':{'Image':'nginx:1.27'}}");
	expect("/docker/" ID, "blog", "", "");
	assert_string_equal(labels.image, "nginx:1.27");
}

TEST(docker_and_podman_give_names)
{
	expect_from(DOCKER_CONFIG, "{'Name':'/blog','Config':{'Labels':null}}", "/docker/" ID,
		    "blog", "", "");
	put("/etc/docker/daemon.json", "{'data-root':'/big'}");
	expect_from("/big/containers/" ID "/config.v2.json", "{'Name':'/blog'}", "/docker/" ID,
		    "blog", "", "");
	expect_from("/var/lib/containers/storage/overlay-containers/containers.json", PODMAN_LIST,
		    "/libpod_parent/libpod-" ID, "blog", "", "");
	expect_from("/var/lib/containers/storage/overlay-containers/volatile-containers.json",
		    PODMAN_LIST, "/libpod_parent/libpod-" ID, "blog", "", "");
	expect_from("/run/" TASKS "/default/" ID "/config.json",
		    "{'annotations':{'nerdctl/name':'blog'}}", "/default/" ID, "blog", "", "");
}

TEST(every_kubernetes_runtime_gives_all_three_names)
{
	const char *containerd = "{'process':{'rlimits':[{'hard':18446744073709551615}],"
				 "'env':['A=\\u0000']},'annotations':{"
				 "'io.kubernetes.cri.container-name':'api',"
				 "'io.kubernetes.cri.sandbox-name':'cart-1',"
				 "'io.kubernetes.cri.sandbox-namespace':'shop'}}";
#define NOTES                                                                                      \
	"{'io.kubernetes.container.name':'api','io.kubernetes.pod.name':'cart-1',"                 \
	"'io.kubernetes.pod.namespace':'shop'}"
	const char *const files[][2] = {
		{"/run/" TASKS "/k8s.io/" ID "/config.json", containerd},
		{"/run/k3s/" TASKS "/k8s.io/" ID "/config.json", containerd},
		{"/run/containers/storage/overlay-containers/" ID "/userdata/config.json",
		 "{'annotations':" NOTES "}"},
		{"/var/lib/containers/storage/overlay-containers/" ID "/userdata/config.json",
		 "{'annotations':" NOTES "}"},
		{DOCKER_CONFIG, "{'Name':'/k8s_api_cart-1_shop_0','Config':{'Labels':" NOTES "}}"},
		{"/var/log/containers/cart-1_shop_api-" ID ".log", ""},
	};

	for (size_t i = 0; i < ARRAY_SIZE(files); i++)
		expect_from(files[i][0], files[i][1], IN_POD, "api", "shop", "cart-1");
}

TEST(a_pause_container_and_a_monitor_belong_to_their_pod)
{
	put("/var/log/pods/shop_cart-1_" UID "/api/0.log", "");
	expect("/kubepods/pod" UID "/crio-conmon-" ID, "", "shop", "cart-1");
	expect_no_name_yet(IN_POD);
	assert_string_equal(labels.pod, "cart-1");
	put("/run/" TASKS "/k8s.io/" ID "/config.json",
	    "{'annotations':{'io.kubernetes.cri.container-type':'sandbox'}}");
	expect(IN_POD, "POD", "shop", "cart-1");
}

TEST(a_log_name_cut_at_255_bytes_still_matches)
{
	char pod[201] = "", name[NAME_MAX - 3], path[PATH_MAX];

	memset(pod, 'p', sizeof(pod) - 1);
	snprintf(name, sizeof(name), "%s_shop_side-car-%s", pod, ID);
	snprintf(path, sizeof(path), "/var/log/containers/%s.log", name);
	put("/var/log/containers/not_cut_short-feedface0b5e55ed.log", "");
	expect_from(path, "", IN_POD, "side-car", "shop", pod);
}

TEST(plain_containers_are_found_by_their_state)
{
	put("/run/crun/one/status", "{'cgroup-path':'/jobs/1'}");
	put("/run/crun/unmanaged/status", "{'cgroup-path':''}");
	put("/run/runc/two/state.json", "{'cgroup_paths':{'':'/sys/fs/cgroup/jobs/2'}}");
	put("/run/runc/three/state.json", "{'cgroup_paths':{'':'/sys/fs/cgroup/unified/jobs/3',"
					  "'cpu':'/sys/fs/cgroup/cpu,cpuacct/jobs/3',"
					  "'rdma':'/sys/fs/cgroup/rdma'}}");
	put("/run/" TASKS "/default/four/config.json", "{}");
	expect("/jobs/1", "one", "", "");
	assert_string_equal(labels.id, "one");
	expect("/jobs/1/worker", "one", "", "");
	expect("/jobs/2", "two", "", "");
	expect("/jobs/3", "three", "", "");
	expect("/default/four/init.scope", "four", "", "");
	expect("/default/five", "", "", "");
	expect("/jobs/10", "", "", "");
	expect("/jobs", "", "", "");
	expect("/", "", "", "");
}

TEST(a_plain_container_being_created_is_worth_a_retry)
{
	place("/run/crun/late/");
	expect_no_name_yet("/jobs/1");
	put("/run/crun/late/status", "{'cgroup-path':'/jobs/1'}");
	expect("/jobs/1", "late", "", "");
}

TEST(a_users_cgroup_takes_names_only_from_that_users_files)
{
	const char *list = "/home/u/.local/share/containers/storage/overlay-containers/"
			   "containers.json";
	uid_t user = getuid() ?: 4321;
	char passwd[128], cgroup[256];

	snprintf(passwd, sizeof(passwd), "broken\nu:x:%u:1::/home/u:/bin/sh\nv:x:9:1::/home/u:\n",
		 user);
	put("/etc/passwd", passwd);
	put(DOCKER_CONFIG, "{'Name':'/roots'}");
	expect("/docker/" ID, "roots", "", "");
	snprintf(cgroup, sizeof(cgroup), "/user@%u.service/libpod-" ID ".scope", user);
	expect_no_name_yet(cgroup);
	put(list, PODMAN_LIST);
	assert_int_equal(chown(place(list), user, -1), 0);
	expect(cgroup, "blog", "", "");
	expect_no_name_yet("/user@9.service/libpod-" ID ".scope");
}

TEST(bad_files_give_no_name)
{
	static const char *const texts[] = {"", "{'Name':'/cut", "[]", "{'Name':7}", "\xff"};
	AUTO_FREE char *deep = calloc(1, MIB);

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		put(DOCKER_CONFIG, texts[i]);
		expect_no_name_yet("/docker/" ID);
	}
	put(DOCKER_CONFIG, memset(deep, '[', MIB - 1));
	expect_no_name_yet("/docker/" ID);
	assert_int_equal(truncate(place(DOCKER_CONFIG), 64 * GIB), 0);
	expect_no_name_yet("/docker/" ID);
	assert_int_equal(unlink(place(DOCKER_CONFIG)) || mkfifo(place(DOCKER_CONFIG), 0644), 0);
	assert_int_equal(mkfifo(place("/var/log/containers"), 0644), 0);
	expect_no_name_yet("/docker/" ID);
}

/* An object with `members`, and then a list of so many zeros. */
static void put_padded(const char *path, const char *members, size_t zeros)
{
	AUTO_FREE char *text = malloc(strlen(members) + 2 * zeros + 16);
	char *end = text + sprintf(text, "{%s,'more':[", members);

	while (zeros--)
		end = stpcpy(end, "0,");
	stpcpy(end, "0]}");
	put(path, text);
}

TEST(a_file_with_too_many_values_gives_no_name)
{
	put_padded(DOCKER_CONFIG, "'Name':'/web'", 600000);
	expect_no_name_yet("/docker/" ID);
	put_padded(DOCKER_CONFIG, "'Name':'/web'", 400000);
	expect("/docker/" ID, "web", "", "");
}

TEST(only_so_much_of_a_users_states_is_read)
{
	const uid_t user = getuid() ?: 1234;
	char path[128], members[128];
	int named = 0;

	for (int i = 0; i < 8; i++) {
		snprintf(path, sizeof(path), "/run/user/%u/crun/c%d/status", user, i);
		snprintf(members, sizeof(members), "'cgroup-path':'/user@%u.service/c%d'", user, i);
		put_padded(path, members, 0);
		assert_int_equal(chown(place(path), user, -1), 0);

		AUTO_CLOSE int fd = open(place(path), O_WRONLY | O_APPEND);

		assert_true(dprintf(fd, "%*s", (int)(4 * MIB), "") > 0);
	}
	for (int i = 0; i < 8; i++) {
		snprintf(path, sizeof(path), "/user@%u.service/c%d", user, i);
		container_names_find(names, path, &labels);
		named += *labels.name != '\0';
	}
	assert_int_equal(named, 4);
}

TEST(links_stay_under_the_host_root)
{
	char real_path[PATH_MAX];

	put("/data/config", "{'Name':'/moved'}");
	snprintf(real_path, sizeof(real_path), "%s", place("/data/config"));
	assert_int_equal(symlink(real_path, place(DOCKER_CONFIG)), 0);
	expect_no_name_yet("/docker/" ID);
	assert_int_equal(unlink(place(DOCKER_CONFIG)), 0);
	assert_int_equal(symlink("/data/config", place(DOCKER_CONFIG)), 0);
	expect("/docker/" ID, "moved", "", "");
}

TEST(names_stay_text)
{
	put(DOCKER_CONFIG, "{'Name':'/a\\n\\u001b[2J\\u202e'}");
	expect("/docker/" ID, "a\\x0a\\x1b[2J\\xe2\\x80\\xae", "", "");
}

TEST(a_missing_host_root_is_an_error_and_never_means_ours)
{
	struct container_names *lost = container_names_create(place("/absent"));
	struct bd_error error;

	assert_int_equal(container_names_check_root(lost, &error), -ENOENT);
	assert_non_null(strstr(error.message, "/absent: No such file"));
	assert_true(container_names_find(lost, "/docker/" ID, &labels));
	assert_string_equal(labels.id, ID);
	container_names_destroy(lost);
}

TEST(names_outlive_their_files_until_thousands_of_others_come)
{
	enum {
		COUNT = 5000
	};
	char path[PATH_MAX], name[16];

	for (int i = 0; i < COUNT; i++) {
		snprintf(path, sizeof(path), "/var/log/containers/p_n_c%d-%064x.log", i, i);
		put(path, "");
	}
	put(DOCKER_CONFIG, "{'Name':'/gone'}");
	expect("/docker/" ID, "gone", "", "");
	assert_int_equal(unlink(place(DOCKER_CONFIG)), 0);
	expect("/docker/" ID "/child", "gone", "", "");
	for (int i = 0; i < COUNT; i++) {
		snprintf(path, sizeof(path), "/kubepods/pod" UID "/%064x", i);
		snprintf(name, sizeof(name), "c%d", i);
		expect(path, name, "n", "p");
	}
	expect_no_name_yet("/docker/" ID);
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		CASE(docker_gives_the_image),
		CASE(docker_and_podman_give_names),
		CASE(every_kubernetes_runtime_gives_all_three_names),
		CASE(a_pause_container_and_a_monitor_belong_to_their_pod),
		CASE(a_log_name_cut_at_255_bytes_still_matches),
		CASE(plain_containers_are_found_by_their_state),
		CASE(a_plain_container_being_created_is_worth_a_retry),
		CASE(a_users_cgroup_takes_names_only_from_that_users_files),
		CASE(bad_files_give_no_name),
		CASE(a_file_with_too_many_values_gives_no_name),
		CASE(only_so_much_of_a_users_states_is_read),
		CASE(links_stay_under_the_host_root),
		CASE(names_stay_text),
		CASE(a_missing_host_root_is_an_error_and_never_means_ours),
		CASE(names_outlive_their_files_until_thousands_of_others_come),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
