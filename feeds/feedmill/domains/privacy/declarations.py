"""Where personal data is by default, and the two GDPR feeds."""

from feedmill.domains.privacy.data_map import DataMap, Holder, Keep, Rule
from feedmill.domains.privacy.erase_feed import GdprDelete
from feedmill.domains.privacy.export_feed import GdprExport
from feedmill.domains.privacy.params import ErasureParams, PersonExportParams


def _each(rule: Rule, names: str) -> dict[str, Rule]:
    return dict.fromkeys(names.split(), rule)


BOOKKEEPING = _each(Keep(keep="Says nothing about the person"), "createdAt updatedAt businessId __v")
ACCOUNTS = Keep(keep="Tax and commercial law require records of sales to be kept")

DEFAULT_MAP = DataMap(
    users=Holder(
        service="user",
        name="users",
        email_field="email",
        erasure="anonymise",
        fields=_each("export", "firstName lastName email phone gender dateOfBirth")
        | _each("export", "customProperties marketingPreferences")
        | _each("erase", "password passwordHash")
        | BOOKKEEPING,
    ),
    others=[
        Holder(service="user", name="addresses"),
        Holder(
            service="user",
            name="paymentCards",
            # Under the names that payment services give them.
            fields=_each("export", "brand cardBrand type cardType scheme network")
            | _each("export", "expiry expiryDate expiryMonth expiryYear expires expiresAt")
            | _each("export", "expiration expirationDate expirationMonth expirationYear")
            | _each("export", "exp expDate expMonth expYear exp_month exp_year")
            | _each("export", "last4 lastFour last4Digits lastFourDigits last_four cardLast4")
            | _each("export", "card.brand card.exp_month card.exp_year card.last4")
            | _each("mask", "number cardNumber card_number maskedNumber pan"),
            unlisted="erase",
        ),
        Holder(service="user", name="lists"),
        Holder(service="user", name="consents"),
    ],
    orders=Holder(
        service="oms",
        name="orders",
        email_field="email",
        erasure="redact",
        fields=_each("export", "email phone shippingAddress billingAddress ipAddress")
        | _each(
            ACCOUNTS, "orderId invoiceNumber currency orderDate status shippingCharges taxes discounts total"
        )
        | _each(
            ACCOUNTS,
            "items.skuId items.name items.quantity items.unitPrice items.shippingMethod items.status",
        )
        | _each(BOOKKEEPING["__v"], "items._id")
        | BOOKKEEPING,
    ),
    user_columns={
        "First Name": "firstName",
        "Last Name": "lastName",
        "Email": "email",
        "Phone": "phone",
        "Gender": "gender",
        "DOB": "dateOfBirth",
        "Status": "status",
        "Addresses": "addresses",
        "Payment Cards": "paymentCards",
        "Custom Properties": "customProperties",
        "Consents": "consents",
        "Marketing Preferences": "marketingPreferences",
        "Lists": "lists",
    },
    order_columns={
        "Order ID": "orderId",
        "Order Date": "orderDate",
        "Order Status": "status",
        "SKU ID": "items.skuId",
        "SKU Name": "items.name",
        "Quantity": "items.quantity",
        "Unit Price": "items.unitPrice",
        "Shipping Method": "items.shippingMethod",
        "Item Status": "items.status",
        "Shipping Charges": "shippingCharges",
        "Taxes": "taxes",
        "Discounts": "discounts",
        "Order Total": "total",
        "Currency": "currency",
        "Invoice Number": "invoiceNumber",
        "Email": "email",
        "Phone": "phone",
        "Shipping Address": "shippingAddress",
        "Billing Address": "billingAddress",
        "IP Address": "ipAddress",
    },
)

NOTICE = (
    "This is the copy of your personal data to which Article 15 of the GDPR entitles you. You may ask us to "
    "correct or erase it, or to restrict its processing. You may object to its processing, and complain to a "
    "supervisory authority. Our privacy notice says why we process it, where we got it, who receives it, how "
    "long we keep it, and whether we use it for automated decisions."
)

GDPR_EXPORT = GdprExport(
    job_type="GDPR_EXPORT",
    batch_id="gdpr-export",
    name="gdpr-export",
    title="GDPR export",
    doc="Exports one person's account and orders, as a workbook and as JSON.",
    service_type="gdpr-export",
    params=PersonExportParams,
    max_lanes=2,
    max_runtime=900,
    parallel=True,
    privilege="gdprExport",
    download_privilege="gdprDownload",
    default_map=DEFAULT_MAP,
    default_notice=NOTICE,
)
GDPR_DELETE = GdprDelete(
    job_type="GDPR_DELETE",
    batch_id="gdpr-delete",
    name="gdpr-delete",
    title="GDPR erasure",
    doc="Erases for good the users who were deleted more than `retentionDays` ago, or one person.",
    service_type="gdpr-delete",
    params=ErasureParams,
    max_lanes=10,
    max_runtime=7200,
    privilege="gdprDelete",
    default_map=DEFAULT_MAP,
)
FEEDS = (GDPR_EXPORT, GDPR_DELETE)
