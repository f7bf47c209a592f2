"""An object import through the command line, Airflow's own connections and real callbacks."""

import json
import time

from tests.services import TYPES, Faulty, chains_of, many

ROWS = 10_000


def test_each_object_and_link_is_created_once_whatever_the_service_does(stack, tenant, tmp_path):
    with Faulty() as service, stack.client(tenant) as api:
        connection = {"conn_type": "http", "host": "127.0.0.1", "port": service.server_port}
        connection["extra"] = {"instances": [tenant]}
        stack.cli("airflow", "connections", "add", tenant, "--conn-json", json.dumps(connection), check=True)
        for name, body in json.loads(json.dumps(TYPES).replace("shop_service", tenant)).items():
            api.put(f"/object-types/{name}", json=body).raise_for_status()

        post = service.call_back
        service.call_back = lambda url, results: [post(url, results) for _ in range(2)]

        def fault(number, proper):
            service.later = number % 25 == 0
            answer = proper()
            time.sleep(4 * (number == 40))
            return (500, {}) if 120 <= number < 124 or number == 401 else answer

        service.fault = fault
        (path := tmp_path / "objects.csv").write_text(many(ROWS))
        run = stack.json("import", "objects", path, "--instance", tenant, "-p", "requestTimeout=3")

    assert (run["status"], run["result"]["successRecords"]) == ("COMPLETED", ROWS)
    assert (run["result"]["objects"], run["result"]["links"]) == ({"done": 3 * ROWS}, {"done": 2 * ROWS})
    assert (len(service.objects), service.chains()) == (3 * ROWS, chains_of(ROWS))
    assert max(service.sent.values()) > 1
