import pytest
import redis

from engine.stores import StoreDown
from engine.stores.realtime.server_files import rewrite_files
from portal.local.ports import free_port
from portal.local.redis import redis_server, redis_url
from tests.support.servers import running


@pytest.mark.slow
def test_a_deleted_key_leaves_the_dump_and_the_log_unless_the_server_forbids_it(tmp_path):
    login = {"port": free_port(), "password": "a-password"}
    url = redis_url(**login)

    def holders():
        return {file.suffix for file in tmp_path.rglob("*.*") if b"Zzyzx" in file.read_bytes()}

    with running(redis_server(tmp_path, **login)), redis.Redis.from_url(url) as server:
        server.config_set("appendonly", "yes")
        rewrite_files(url)
        server.set("person", "Zzyzx")
        server.save()
        server.delete("person")

        server.execute_command("ACL SETUSER default -config -bgsave -bgrewriteaof")
        rewrite_files(url)
        assert holders() == {".aof", ".rdb"}
        server.execute_command("ACL SETUSER default +@all")
        rewrite_files(url)
        assert holders() == set()
    with pytest.raises(StoreDown):
        rewrite_files(url)
