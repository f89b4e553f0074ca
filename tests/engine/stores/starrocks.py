"""A stand-in for StarRocks: the MySQL protocol's few packets, and only the statements that its manual describes.

It cannot show that StarRocks reads the tables. Syntax is from the manual's pages CREATE EXTERNAL CATALOG,
REFRESH EXTERNAL TABLE, SET CATALOG, CREATE ROLE, DROP ROLE, SHOW ROLES and GRANT.
"""

import re
import socketserver
import struct

NAME = r"(?:`[^`]+`|\w+)"
ROLE = r"([A-Za-z]\w{0,63})"
TEXT = r'"(?:[^"\\]|\\.)*"'
OK = b"\0\0\0\2\0\0\0"
END = b"\xfe\0\0\2\0"
GREETING = (
    b"\x0a5.1.0\0" + bytes(4) + b"12345678\0" + struct.pack("<HBHHB", 0x8201, 33, 2, 0x0008, 21) + bytes(10)
) + b"123456789012\0mysql_native_password\0"


def sized(text):
    return bytes([len(text)]) + text.encode()


class StarRocksStandIn(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Session)
        self.catalogs, self.roles, self.refreshed = {}, {}, []
        self.url = f"mysql://root:secret@127.0.0.1:{self.server_address[1]}"


class Session(socketserver.StreamRequestHandler):
    disable_nagle_algorithm = True

    def handle(self):
        self.sequence, self.catalog = 0, "default_catalog"
        self.send(GREETING)
        self.receive()
        self.send(OK)
        while (packet := self.receive())[:1] == b"\3":
            statement = packet[1:].decode()
            try:
                self.send(*self.answer(statement) or [OK])
            except (KeyError, AssertionError):
                self.send(b"\xff" + struct.pack("<H", 1064) + b"#42000Cannot run: " + statement.encode())

    def answer(self, statement):
        server, plain = self.server, statement.replace("`", "")

        def matches(pattern):
            return re.fullmatch(pattern, statement) and re.fullmatch(pattern, plain)

        if found := matches(
            rf"CREATE EXTERNAL CATALOG IF NOT EXISTS ({NAME}) PROPERTIES \(((?:{TEXT} = {TEXT}(?:, )?)+)\)"
        ):
            properties = {name[1:-1]: text[1:-1] for name, text in re.findall(f"({TEXT}) = ({TEXT})", found[2])}
            assert properties["type"] == "iceberg"
            assert properties["iceberg.catalog.type"] in ("hive", "glue", "rest", "jdbc")
            server.catalogs.setdefault(found[1], properties)
        elif found := matches(rf"REFRESH EXTERNAL TABLE ({NAME})\.({NAME}\.{NAME})"):
            assert found[1] in server.catalogs
            server.refreshed.append(found[2])
        elif found := matches(rf"SET CATALOG ({NAME})"):
            assert found[1] in server.catalogs
            self.catalog = found[1]
        elif found := matches(f"CREATE ROLE {ROLE}"):
            assert found[1] not in server.roles
            server.roles[found[1]] = set()
        elif found := matches(f"DROP ROLE {ROLE}"):
            del server.roles[found[1]]
        elif found := matches(rf"GRANT USAGE ON CATALOG ({NAME}) TO ROLE {ROLE}"):
            server.roles[found[2]].add(found[1])
        elif found := matches(rf"GRANT SELECT ON TABLE ({NAME}\.{NAME}) TO ROLE {ROLE}"):
            server.roles[found[2]].add(f"{self.catalog}.{found[1]}")
        elif statement == "SHOW ROLES":
            column = b"".join(map(sized, ["def", "", "", "", "Name", ""])) + struct.pack(
                "<BHIBHBH", 12, 33, 64, 253, 0, 0, 0
            )
            return [b"\1", column, END, *map(sized, ["root", *server.roles]), END]
        else:
            assert statement.startswith("SET NAMES ")
        return None

    def receive(self):
        header = self.rfile.read(4) or bytes(4)
        self.sequence = header[3] + 1
        return self.rfile.read(int.from_bytes(header[:3], "little"))

    def send(self, *packets):
        for packet in packets:
            self.wfile.write(len(packet).to_bytes(3, "little") + bytes([self.sequence]) + packet)
            self.sequence += 1
