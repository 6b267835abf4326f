"""The names that mail programs and providers give to their special folders, in their usual spelling."""


def _names(text: str) -> tuple[str, ...]:
    return tuple(name.strip() for name in text.split(","))


# Likeliest first. A name that people also give to wanted mail, such as Bulk or Werbung, must not be here.
JUNK = _names(
    """Junk, Spam, Junk E-mail, Junk Email, Junk Mail, Bulk Mail, Spam Mail,
    Courrier indésirable, Indésirables, Éléments indésirables, Pourriel, Pourriels,
    Junk-E-Mail, Spamverdacht, Unerwünscht, Ongewenste e-mail, Ongewenst, Ongewenste berichten,
    Correo no deseado, No deseado, Correo basura, Correu brossa, Correo lixo, Zabor-posta,
    Posta indesiderata, Indesiderata, Lixo Eletrônico, Lixo Eletrónico, E-mail de Lixo,
    Correio Eletrónico Não Solicitado,
    Skräppost, Søppelpost, Uønsket mail, Uønsket post, Uønsket e-post, Uønsket, Roskaposti, Ruslpóstur,
    Wiadomości-śmieci, Niechciane, Nevyžádaná pošta, Nevyžiadaná pošta, Levélszemét, E-mail nedorit,
    Neželjena pošta, Neželena pošta, Bezvrijedna e-pošta, Rämpspost, Nevēlamais e-pasts, Mēstules, Šlamštas, Brukalas,
    Спам, Нежелательная почта, Небажана пошта, Нежелана поща, Непожељне,
    Ανεπιθύμητα, Ανεπιθύμητη αλληλογραφία, Gereksiz, Gereksiz E-posta, Önemsiz E-posta, İstenmeyen,
    דואר זבל, ספאם, البريد غير الهام, الرسائل غير المرغوب فيها, غير مرغوب فيه, هرزنامه, स्पैम,
    迷惑メール, 垃圾邮件, 垃圾郵件, 스팸함, 스팸메일함, 스팸편지함, 정크 메일,
    Thư rác, อีเมลขยะ, จดหมายขยะ, สแปม, Email Sampah"""
)

BIN = _names(
    """Trash, Bin, Deleted, Deleted Items, Deleted Messages, Deleted Mail, Recycle Bin, Rubbish, Rubbish Bin,
    Wastebasket, Trashcan, Expunged,
    Corbeille, Éléments supprimés, Messages supprimés,
    Papierkorb, Gelöscht, Gelöschte Elemente, Gelöschte Objekte, Gelöschte Nachrichten, Mülleimer,
    Prullenbak, Prullenmand, Verwijderde items, Verwijderde berichten, Asblik,
    Papelera, Elementos eliminados, Eliminados, Basura, Paperera, Elements suprimits, Papeleira, Zakarrontzia,
    Cestino, Posta eliminata, Lixeira, Lixo, Reciclagem, Itens Excluídos, Itens Eliminados,
    Papperskorg, Papperskorgen, Borttaget, Borttagna objekt, Papirkurv, Slettet post, Slettede elementer,
    Roskakori, Poistetut, Rusl, Ruslafata, Sbwriel, Bruscar,
    Kosz, Elementy usunięte, Koš, Odstraněná pošta, Odstránené položky, Kuka, Lomtár, Törölt elemek,
    Coș de gunoi, Coș, Gunoi, Elemente șterse, Smeće, Otpad, Izbrisane stavke, Smeti, Izbrisano,
    Prügikast, Kustutatud, Miskaste, Atkritne, Izdzēstie vienumi, Šiukšlinė, Šiukšliadėžė, Panaikinti elementai,
    Корзина, Удаленные, Кошик, Видалені, Кошче, Изтрити, Отпад, Смеће,
    Κάδος, Κάδος απορριμμάτων, Απορρίμματα, Διαγραμμένα, Çöp, Çöp Kutusu, Silinmiş Öğeler,
    אשפה, פריטים שנמחקו, المهملات, سلة المهملات, العناصر المحذوفة, سطل زباله, ट्रैश,
    ゴミ箱, ごみ箱, 削除済みアイテム, 已删除, 已删除邮件, 废纸篓, 废件箱, 回收站, 垃圾桶, 垃圾箱,
    刪除的郵件, 휴지통, 지운 편지함,
    Thùng rác, ถังขยะ, รายการที่ถูกลบ, Sampah, Tong Sampah, Item Terhapus"""
)

# With the other folders of mail that the owner wrote and has not sent.
DRAFTS = _names(
    """Drafts, Draft, Templates, Outbox, Unsent Messages, Scheduled,
    Brouillons, Modèles, Boîte d'envoi, Entwürfe, Entwurf, Vorlagen, Postausgang, Concepten, Postvak UIT,
    Borradores, Plantillas, Bandeja de salida, Esborranys, Zirriborroak, Bozze, Posta in uscita,
    Rascunhos, Caixa de saída, Utkast, Kladder, Kladd, Luonnokset, Drög, Drafftiau,
    Kopie robocze, Wersje robocze, Robocze, Szkice, Koncepty, Rozepsané, Piszkozatok,
    Ciorne, Schițe, Mesaje nefinalizate,
    Skice, Nacrti, Osnutki, Mustandid, Melnraksti, Juodraščiai,
    Черновики, Исходящие, Чернетки, Чернови, Нацрти, Πρόχειρα, Προσχέδια, Taslaklar,
    טיוטות, المسودات, مسودات, پیش‌نویس‌ها, ड्राफ़्ट, 下書き, 草稿, 草稿箱, 임시보관함, 임시 보관함,
    Thư nháp, Bản nháp, ร่างจดหมาย, แบบร่าง, Draf"""
)

SENT = _names(
    """Sent, Sent Items, Sent Messages, Sent Mail,
    Éléments envoyés, Envoyés, Messages envoyés, Gesendet, Gesendete Elemente, Gesendete Objekte, Gesendete Nachrichten,
    Verzonden, Verzonden items, Verzonden berichten, Enviados, Enviadas, Elementos enviados, Enviats, Bidalitakoak,
    Posta inviata, Inviata, Inviati, Itens Enviados, E-mails enviados, Correio enviado,
    Skickat, Skickade, Skickade objekt, Sendt, Sendt post, Sendte elementer, Sendte mails, Sendt e-post, Lähetetyt,
    Anfonwyd, Wysłane, Elementy wysłane, Odeslané, Odeslaná pošta, Odoslané, Odoslaná pošta,
    Elküldött, Elküldött elemek, Elküldött levelek, Trimise, Mesaje trimise, Elemente trimise,
    Poslano, Poslane stavke, Poslato, Saadetud, Nosūtītie, Nosūtītie vienumi, Išsiųsti, Išsiųsti laiškai,
    Отправленные, Надіслані, Відправлені, Изпратени, Послате, Απεσταλμένα, Gönderilmiş Öğeler, Gönderilmiş Postalar,
    Gönderilenler, נשלח, דואר יוצא, פריטים שנשלחו, المرسل, البريد المرسل, العناصر المرسلة, ارسال‌شده, भेजे गए,
    送信済み, 送信済みアイテム, 送信済みメール, 送信済みトレイ, 已发送, 已发送邮件, 已发邮件,
    寄件備份, 寄件匣, 보낸편지함,
    Đã gửi, Thư đã gửi, ส่งแล้ว, จดหมายที่ส่งแล้ว, Terkirim, Email Terkirim"""
)

ALL_MAIL = _names(
    """All Mail, Tous les messages, Alle Nachrichten, Alle e-mail, Alle berichten, Todos, Todo o correio,
    Todos os e-mails, Tutti i messaggi, Alla mail, Alle mails, All e-post, Kaikki viestit, Wszystkie, Všechny zprávy,
    Összes levél, Toate mesajele, Вся почта, Уся пошта, Όλα τα μηνύματα, Tüm Postalar, כל הדואר, كل البريد,
    すべてのメール, 所有邮件, 全部郵件, 전체보관함, Tất cả thư, Semua Email"""
)
