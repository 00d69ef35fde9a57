"""The examples, and small programs built against the library in each supported way, outside the checkout."""
import os
import shlex
import shutil
import subprocess

import pytest
from conftest import BUILD, ROOT
from receiving import payloads, port_playing, slots, ud_frames, write_capture, write_pipeline

EXAMPLES = ROOT / "apps" / "examples"
UNDER_SANITIZER = b"san.so" in subprocess.check_output(["ldd", BUILD / "rocerx"])
links_the_library = pytest.mark.skipif(UNDER_SANITIZER, reason="the library would need the sanitizer's flags")


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, timeout=1800, **options)
    assert done.returncode == 0, (done.stdout + done.stderr).decode(errors="replace")[-4000:]
    return done.stdout


def check_minimal(program, folder):
    capture = write_capture(folder, ud_frames([n for n in range(16) if n != 9]))
    assert run(program, write_pipeline(folder, [slots()]), capture, cwd=folder) == (
        b"buffer 0: 7360 bytes, 0 holes\nbuffer 1: 7360 bytes, 1 holes\n")


def check_host_program(program, folder):
    eal = port_playing(folder, ud_frames(range(256), qpn=0x12))
    assert run(program, *eal, "-m", "256", "--log-level", "error", cwd=folder) == payloads(range(256))


def check_programs(folder, static):
    """Only a program that opens a port shows that the drivers were kept."""
    check_minimal(folder / "minimal", folder)
    check_host_program(folder / "host_program", folder)
    assert (b"librte_" not in run("ldd", folder / "host_program")) == static


def test_minimal_example(tmp_path):
    check_minimal(BUILD / "tests" / "receiver" / "minimal", tmp_path)


def test_host_program_example(tmp_path):
    check_host_program(BUILD / "tests" / "receiver" / "host-program", tmp_path)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """What `meson install` gives, moved to a prefix of its own."""
    stage = tmp_path_factory.mktemp("installed")
    run("meson", "install", "-C", BUILD, "--no-rebuild", "--destdir", stage)
    pc, = stage.rglob("rocerx.pc")
    pc.write_text(pc.read_text().replace("prefix=/", f"prefix={stage}/", 1))
    return next(stage.rglob("bin/rocerx")).parent.parent


def with_pkg_config(prefix):
    folder = next(prefix.rglob("rocerx.pc")).parent
    return os.environ | {"PKG_CONFIG_PATH": f"{folder}:{os.environ.get('PKG_CONFIG_PATH', '')}"}


def check_command(command, folder):
    options = ["--config", write_pipeline(folder, [slots()]), "--output", "-"]
    capture = write_capture(folder, ud_frames(range(16)))
    assert run(command, "recv", *options, "--pcap", capture, cwd=folder) == payloads(range(16))


def test_installed_command_and_files(prefix, tmp_path):
    check_command(prefix / "bin" / "rocerx", tmp_path)
    for source, installed in [("config", "share/rocerx/pipelines"), ("include/rocerx", "include/rocerx")]:
        assert sorted(os.listdir(ROOT / source)) == sorted(os.listdir(prefix / installed))


def test_the_systemd_units_command_records(prefix, tmp_path):
    unit = (prefix / "lib/systemd/system/rocerx@.service").read_text().replace("\\\n", "")
    line, = (line.removeprefix("ExecStart=") for line in unit.splitlines() if line.startswith("ExecStart="))
    for name, value in {"/etc/rocerx": tmp_path, "%S": tmp_path, "%i": "pipeline"}.items():
        line = line.replace(name, str(value))
    state = tmp_path / "rocerx" / "pipeline"
    state.mkdir(parents=True)
    write_pipeline(tmp_path, [slots()], eal=port_playing(tmp_path, ud_frames(range(16))))
    run(prefix / "bin" / "rocerx", *shlex.split(line)[1:], "--count", 2)
    assert [path.read_bytes() for path in state.glob("*/s.bin")] == [payloads(range(16))]


@links_the_library
@pytest.mark.parametrize("static", [False, True], ids=["shared", "static"])
def test_pkg_config(prefix, tmp_path, static):
    flags = run("pkg-config", *["--static"] * static, "--cflags", "--libs", "rocerx", env=with_pkg_config(prefix))
    for name in ("minimal", "host_program"):
        run("g++", "-std=c++20", prefix / "share/rocerx/examples" / f"{name}.cpp", "-o", tmp_path / name,
            *shlex.split(flags.decode()))
    check_programs(tmp_path, static)


@links_the_library
@pytest.mark.parametrize("static", [False, True], ids=["shared", "static"])
def test_cmake(prefix, tmp_path, static):
    shutil.copytree(EXAMPLES, tmp_path, dirs_exist_ok=True)
    (tmp_path / "CMakeLists.txt").write_text("""
        cmake_minimum_required(VERSION 3.16)
        project(user CXX)
        find_package(rocerx 99 QUIET)
        if(rocerx_FOUND)
          message(FATAL_ERROR "a wrong version was accepted")
        endif()
        find_package(rocerx 0.1 REQUIRED)
        pkg_check_modules(DPDK REQUIRED libdpdk)
        foreach(name minimal host_program)
          add_executable(${name} ${name}.cpp)
          target_link_libraries(${name} rocerx::rocerx)
        endforeach()
        target_compile_options(host_program PRIVATE ${DPDK_CFLAGS})
    """)
    run("cmake", "-GNinja", f"-DCMAKE_PREFIX_PATH={prefix}", f"-DROCERX_STATIC_DPDK={static}", ".", cwd=tmp_path)
    run("ninja", cwd=tmp_path)
    check_programs(tmp_path, static)


def test_subproject_from_git_with_static_dpdk(tmp_path):
    """Rebuilds the library, so optimisation is off."""
    origin, user = tmp_path / "origin", tmp_path / "user"
    for folder in ("apps", "config", "docs", "include", "src"):
        shutil.copytree(ROOT / folder, origin / folder)
    for file in ROOT.glob("meson*"):
        shutil.copy(file, origin)
    for step in (["init"], ["add", "."], ["commit", "-m", "All"]):
        run("git", "-c", "user.name=test", "-c", "user.email=test@localhost", *step, cwd=origin)
    shutil.copytree(EXAMPLES, user)
    (user / "subprojects").mkdir()
    (user / "subprojects" / "rocerx.wrap").write_text(
        f"[wrap-git]\nurl = {origin.as_uri()}\nrevision = head\n[provide]\ndependency_names = rocerx\n")
    (user / "meson.build").write_text("""
        project('user', 'cpp', default_options: ['cpp_std=c++20'])
        rocerx = dependency('rocerx', default_options: ['static_dpdk=true'])
        dpdk_headers = dependency('libdpdk').partial_dependency(compile_args: true)
        executable('minimal', 'minimal.cpp', dependencies: rocerx)
        executable('host_program', 'host_program.cpp', dependencies: [rocerx, dpdk_headers])
    """)
    run("meson", "setup", "build", "--force-fallback-for=rocerx", "-Ddebug=false", "-Dcpp_args=-O0", cwd=user)
    run("ninja", "-C", "build", f"-j{len(os.sched_getaffinity(0))}", "minimal", "host_program", cwd=user)
    check_programs(user / "build", static=True)


def test_deb(tmp_path):
    package = run(ROOT / "apps/packaging/make-deb.sh", "-o", tmp_path, "-b", BUILD).decode().strip()
    fields = run("dpkg-deb", "--field", package, "Depends", "Recommends")
    assert b"libc6" in fields and b"libyaml-cpp-dev" in fields
    run("dpkg-deb", "--extract", package, tmp_path / "root")
    check_command(next(tmp_path.rglob("bin/rocerx")), tmp_path)
    assert all(any(tmp_path.rglob(name)) for name in ("librocerx.a", "rocerx.hpp", "rocerxConfig.cmake"))
