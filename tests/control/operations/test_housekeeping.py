from feedmill.control.operations import housekeeping
from feedmill.control.outbox import EVENTS
from feedmill.control.runs.state import slices
from feedmill.control.runs.state.record import HISTORY
from feedmill.control.scheduling import schedules
from feedmill.control.storage import now
from feedmill.control.transfers.uploads import UPLOADS, NewUpload, create_upload
from feedmill.stores.files import files

LONG_AGO = -91 * 86400


def test_an_expired_run_takes_its_files_slices_and_dag_runs_with_it(rig):
    old, kept = rig.run(), rig.run()
    HISTORY().delete_one({"runRequestId": old.run_request_id})
    housekeeping.sweep()
    housekeeping.forget_dag_runs(rig.airflow)
    for run, left in ((old, False), (kept, True)):
        assert bool(files().size(run.outputs[0])) == bool(slices.every(run.run_request_id)) == left
        assert (run.dag_run_id in rig.airflow.forgotten) != left


def test_old_uploads_and_events_go_but_not_a_file_that_a_job_names(rig, tenant):
    old, used, new = (create_upload(rig.actor, NewUpload(fileName="a.csv", fileSize=1), "") for _ in range(3))
    for upload in (old, used, new):
        files().write(upload.s3_key, b"x")
    rig.job(jobParams={"fileUrl": used.file_url})
    first, second = rig.events()
    EVENTS().update_one({"_id": first.id}, {"$set": {"timestamp": now(LONG_AGO)}})
    aged = {"uploadId": {"$in": [old.upload_id, used.upload_id]}}
    UPLOADS().update_many(aged, {"$set": {"createdAt": now(LONG_AGO)}})
    housekeeping.sweep()
    assert [files().size(upload.s3_key) for upload in (old, used, new)] == [None, 1, 1]
    assert (UPLOADS().count_documents({"instanceId": tenant}), rig.events()) == (2, [second])


def test_only_a_schedule_that_can_run_again_keeps_its_upload(rig):
    def scheduled(address, **fields):
        upload = create_upload(rig.actor, NewUpload(fileName="a.csv", fileSize=1), "")
        files().write(upload.s3_key, b"x")
        body = schedules.NewSchedule(parameters={"fileUrl": getattr(upload, address)}, **fields)
        schedules.create(rig.airflow, rig.actor, "counting", "counting", body)
        return upload.s3_key

    daily = {"repeatInterval": "rate(1 day)"}
    keys = [
        scheduled("file_url", status="ONDEMAND"),
        scheduled("file_url", state="STOPPED", **daily),
        scheduled("file_url", state="PAUSED", **daily),
        scheduled("s3_key", **daily),
    ]
    UPLOADS().update_many({"instanceId": rig.actor.tenant}, {"$set": {"createdAt": now(LONG_AGO)}})
    housekeeping.sweep()
    assert [files().size(key) for key in keys] == [None, None, 1, 1]
